# Set the repository variable ROCE_TESTBED_URL to git+ and the URL that you cloned the kit from.
on: [push, pull_request]
jobs:
  fabric:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends qemu-system-x86 debootstrap python3-venv
      - run: |
          python3 -m venv ~/kit && echo ~/kit/bin >>"$GITHUB_PATH"
          ~/kit/bin/pip install "roce-testbed[pytest] @ ${{ vars.ROCE_TESTBED_URL }}"
          echo "IMAGE_KEY=$(~/kit/bin/testbed image key)" >>"$GITHUB_ENV"
      - uses: actions/cache@v4
        with: {path: ~/guest.image, key: "${{ env.IMAGE_KEY }}-${{ hashFiles('tests/lab.yaml') }}"}
      - run: if [ -f ~/guest.image ]; then testbed image import ~/guest.image; fi
      - run: pytest --fabric-runs runs
      - run: if [ ! -f ~/guest.image ]; then testbed image export ~/guest.image; fi
      - {if: failure(), uses: actions/upload-artifact@v4, with: {name: runs, path: runs}}
