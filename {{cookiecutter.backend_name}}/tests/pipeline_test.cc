{{ cookiecutter | first_model_file("pipeline_test.cc") -}}
