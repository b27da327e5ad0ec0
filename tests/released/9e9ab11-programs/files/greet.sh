echo "hello from $TESTBED_HOST"
