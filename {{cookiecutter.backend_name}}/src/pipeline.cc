{{ cookiecutter | first_model_file("pipeline.cc") -}}
