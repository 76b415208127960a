collect_ignore_glob = [
    "release_*"
]  # a project's own tests, which test_frozen.py runs in that project
