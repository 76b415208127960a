{{ cookiecutter | first_model_file("test_model.py") -}}
