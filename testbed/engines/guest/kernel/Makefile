# Builds the guest's modules into OUT, inside the image, which has the kernel's headers and rxe's source.
OUT ?= .

all:
	cp -r /usr/src/rdma_rxe rxe
	cp rxe_*.[ch] rxe
	cd rxe && sh ../adapt-rxe.sh
	$(MAKE) -C $(wildcard /usr/lib/modules/*/build) M=$(CURDIR) modules
	strip --strip-debug -o $(OUT)/nvme_netns.ko nvme_netns.ko
	strip --strip-debug -o $(OUT)/event_clock.ko event_clock.ko
	strip --strip-debug -o $(OUT)/rdma_rxe.ko rxe/rdma_rxe.ko
	rm -r rxe *.o *.ko .*.cmd .*.o
