"""The code behind the template. Answers and stubs are in the project's `devtools/scaffold`.

Plain Cookiecutter loads `filters` and what it imports under another package name, with nothing
else installed. So imports here are relative, and only the installed command's modules (`cli` and
what it alone imports) may need more than Jinja.
"""
