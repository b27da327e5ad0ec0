# Each target does all the set-up that it needs.
BIN := .venv/bin
WITH_VENV := PATH="$$PWD/$(BIN):$$PATH"
INSTALL := $(BIN)/pip install --disable-pip-version-check --progress-bar off --editable
QEMU := qemu-system-$(if $(filter arm64 aarch64,$(or $(TESTBED_ARCHITECTURE),$(shell uname -m))),arm,x86)

.PHONY: setup image demo test pytest test-long lint lint-provisioning bench fidelity sabotage soak packages test-packages
.PHONY: boxes locks prove-arm64 prove-ci prove-course prove-kvm prove-rebuild prove-ssh prove-systems prove-vagrant

setup: .venv/installed image

image: .venv/kit
	$(BIN)/testbed setup

demo: setup
	$(BIN)/testbed demo

# The image is built beside the linters and the first tests, which need no guest (tests/conftest.py).
test: .venv/kit
	$(MAKE) -j2 image pytest

# The tests start the command hundreds of times, so Python must keep its compiled modules.
pytest: lint lint-provisioning test-packages
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m "not long" $(PYTEST_FLAGS)

test-long: setup test-packages
	$(BIN)/pytest -n 2 --dist loadgroup -m long $(PYTEST_FLAGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Not every system packages Vagrant, so only CI insists on it.
lint-provisioning: .venv/installed
	$(WITH_VENV) ansible-lint --offline --profile production playbooks/site.yml
	@command -v vagrant >/dev/null || sh scripts/install-packages.sh vagrant || [ -z "$$CI" ]
	! command -v vagrant >/dev/null || VAGRANT_CHECKPOINT_DISABLE=1 vagrant validate --ignore-provider

bench: setup
	$(BIN)/python -m benchmarks $(ONLY)

fidelity: setup
	$(BIN)/python -m benchmarks.fidelity

sabotage: setup
	$(BIN)/python -m benchmarks.sabotage $(ONLY)

soak: setup $(if $(ONLY),,test-long)
	$(BIN)/python -m benchmarks.soak $(ONLY)

# Pins the mirror's newest kernel and packages. docs/image.md says what to run before committing them.
locks: .venv/installed
	for each in amd64 arm64; do \
		TESTBED_ARCHITECTURE=$$each $(BIN)/testbed image lock --force testbed/engines/guest/building/locks/$$each.json || exit; \
	done

boxes:
	sh scripts/box/build.sh boxes libvirt virtualbox

boxes/plain/libvirt.box:
	sh scripts/box/build.sh --plain boxes/plain libvirt

prove-arm64: export TESTBED_ARCHITECTURE = arm64
prove-arm64: .venv/installed
	@sh scripts/install-packages.sh qemu-system-arm qemu-system-x86 tshark
	$(BIN)/testbed demo
	$(BIN)/python -m benchmarks.arm64
	$(BIN)/pytest tests/engines/test_time.py -m "not long"

prove-ci prove-systems: .venv/installed
	@sh scripts/install-packages.sh debootstrap git zstd
	$(WITH_VENV) sh scripts/proof/$(@:prove-%=%).sh $(ONLY)

prove-course: setup test-packages
	$(BIN)/pytest tests/labs/thorough.py

prove-kvm prove-rebuild: setup
	$(BIN)/python -m benchmarks.sameness $(@:prove-%=%)

prove-ssh: setup boxes/plain/libvirt.box
	$(WITH_VENV) sh scripts/proof/ssh.sh $(ONLY)

prove-vagrant: packages $(if $(filter plain,$(ONLY)),boxes/plain/libvirt.box)
	@sh scripts/install-packages.sh vagrant vagrant-libvirt libvirt-clients libvirt-daemon libvirt-daemon-driver-qemu \
		dnsmasq-base iproute2 iptables slirp4netns
	sh scripts/proof/vagrant.sh $(ONLY)

# debootstrap is never run: the kit only reads the address of Debian's mirror from it.
packages:
	@sh scripts/install-packages.sh python3-venv $(QEMU) $(if $(TESTBED_DEBIAN_MIRROR),,debootstrap)

test-packages:
	@sh scripts/install-packages.sh chromium erofs-utils git tshark

.venv/kit: pyproject.toml | packages
	@sh scripts/make-venv.sh
	$(INSTALL) .
	@touch $@

.venv/installed: .venv/kit
	$(INSTALL) '.[dev]'
	@touch $@
