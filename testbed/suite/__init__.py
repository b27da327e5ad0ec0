"""The bundled scenarios as tests: `pytest --pyargs testbed.suite`."""
