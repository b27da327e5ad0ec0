name: test
on: [push, pull_request]

jobs:
  fabric:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install QEMU, and what building the guest image needs
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends qemu-system-x86 debootstrap debian-archive-keyring
      - name: Install the kit
        env:
          # A repository variable: git+ and the URL that you cloned the kit from.
          KIT: ${{ vars.ROCE_TESTBED_URL }}
        run: |
          pip install "roce-testbed[pytest] @ $KIT"
          echo "KIT_VERSION=$(testbed --version)" >>"$GITHUB_ENV"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/roce-testbed
          key: roce-testbed-${{ env.KIT_VERSION }}
      - run: pytest --fabric-runs runs --junitxml report.xml
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: runs
          path: |
            runs
            report.xml
