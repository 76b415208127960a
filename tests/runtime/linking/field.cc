#include "field.h"

int teslaInTheLibrary()
{
  return Field::get().tesla;
}
