"""All that runs beside the fabric, as root, in Debian's Python. The orchestrator knows only its `messages`."""
