// For each FILE that the parser accepts, writes FILE.out.
#include <fstream>
#include <iterator>
#include <vector>

#include "properties.h"

int main(int argc, char** argv)  // NOLINT(bugprone-exception-escape)
{
  for (int i = 1; i < argc; ++i) {
    std::ifstream file(argv[i], std::ios::binary);
    const std::vector<char> input(std::istreambuf_iterator<char>(file), {});
    if (const auto output = rewritten({input.data(), input.size()})) {
      std::ofstream(std::string(argv[i]) + ".out", std::ios::binary) << *output;
    }
  }
}
