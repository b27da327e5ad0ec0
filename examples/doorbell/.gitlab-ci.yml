# Set the CI/CD variable ROCE_TESTBED_URL to git+ and the URL that you cloned the kit from.
fabric:
  image: debian:13
  cache: {key: {files: [tests/lab.yaml]}, paths: [.guest]}
  script:
    - apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-venv qemu-system-x86
    - python3 -m venv ~/kit && . ~/kit/bin/activate && pip install "roce-testbed[pytest] @ $ROCE_TESTBED_URL"
    - image=.guest/$(testbed image key)
    - if [ -f "$image" ]; then testbed image import "$image"; fi
    - pytest --fabric-runs runs --junitxml report.xml
    - if [ ! -f "$image" ]; then rm -rf .guest && mkdir .guest && testbed image export "$image"; fi
  artifacts: {when: always, paths: [runs], reports: {junit: report.xml}}
