pytest_plugins = ["devtools.fixtures"]
