// A library whose singleton is defined in its header.
#pragma once

struct Field {
  static Field& get()
  {
    static Field only;
    return only;
  }

  int tesla = 0;
};

int teslaInTheLibrary();
