"""Check the answers once more, because a replay skips the checks in cookiecutter.json.

The filter runs while Cookiecutter renders this file. That way a refusal is one line, where a hook
that fails would bring a traceback.
"""

# {{ cookiecutter | check_before_writing }}
