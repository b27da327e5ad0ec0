"""Makes the kernel wait 1 ms for a lock that a sleeping reader holds, and prints how many microseconds that took.

A thread lists a folder into memory whose page fault nobody answers, and so sleeps with the folder locked for reading.
The main thread then makes a file there, which needs that lock for writing.
"""

import ctypes
import fcntl
import mmap
import os
import struct
import tempfile
import threading
import time

USERFAULTFD, GETDENTS = {"x86_64": (323, 217), "aarch64": (282, 61)}[os.uname().machine]
UFFDIO_API, UFFDIO_REGISTER, MISSING_PAGES = 0xC018AA3F, 0xC020AA00, 1
call = ctypes.CDLL(None).syscall

page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
faults = call(USERFAULTFD, 0)
fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xAA, 0, 0))
fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("4Q", address, mmap.PAGESIZE, MISSING_PAGES, 0))
folder = tempfile.mkdtemp(dir="/dev/shm")
listing = (GETDENTS, os.open(folder, os.O_RDONLY), ctypes.c_void_p(address), mmap.PAGESIZE)
threading.Thread(target=call, args=listing).start()
os.read(faults, 32)  # the reader is asleep
threading.Timer(0.001, os.close, [faults]).start()
began = time.monotonic_ns()
os.mknod(f"{folder}/file")
print((time.monotonic_ns() - began) / 1000)
