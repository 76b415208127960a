// Everything that a pipeline needs.
#pragma once

// IWYU pragma: begin_exports
#include <triton_pipeline/any.h>
#include <triton_pipeline/context.h>
#include <triton_pipeline/errors.h>
#include <triton_pipeline/inputs.h>
#include <triton_pipeline/jagged.h>
#include <triton_pipeline/outputs.h>
#include <triton_pipeline/pipeline_class.h>
#include <triton_pipeline/registration.h>
#include <triton_pipeline/short_forms.h>
#include <triton_pipeline/version.h>
// IWYU pragma: end_exports
