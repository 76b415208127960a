// call SERVERS [OPTION=VALUE]...: makes the calls that its standard input asks
// for. A line is a list of KEY=VALUE. It prints a line for each call: the
// process that answered and the answer, or the error.
#include <tagger/client.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

namespace tp = triton_pipeline;

namespace {

template <typename Words>
tp::Result settingsOf(Words first, const Words& last)
{
  tp::Parameters parameters;
  for (; first != last; ++first) {
    const std::string_view word = *first;
    parameters.emplace_back(
        word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  }
  return {{}, parameters};
}

tp::ClientOptions optionsOf(const tp::Result& given)
{
  tp::ClientOptions options;
  options.tlsCa = given.parameter("ca", "");
  options.tlsCert = given.parameter("cert", "");
  options.tlsKey = given.parameter("key", "");
  if (given.hasParameter("token")) {
    options.token = [path = given.parameter("token", "")] {
      std::ostringstream text;
      text << std::ifstream(path).rdbuf();
      return text.str();
    };
  }
  if (given.hasParameter("header")) {
    options.headers[given.parameter("header", "")] =
        given.parameter("value", "");
  }
  options.compression =
      static_cast<tp::Compression>(given.parameter("compression", 0));
  options.timeout = std::chrono::milliseconds(given.parameter("timeout_ms", 0));
  options.cancelOnServer = given.parameter("cancel", false);
  options.connectionsPerServer =
      given.parameter("connections", options.connectionsPerServer);
  options.maxInFlight = given.parameter("in_flight", options.maxInFlight);
  options.waitForServer =
      std::chrono::milliseconds(given.parameter("wait_ms", 60'000));
  if (given.hasParameter("fallback")) {
    options.fallback = tp::Client::local();
  }
  return options;
}

template <typename Work>
void print(Work work)
{
  try {
    const std::string line = work();
    std::cout << line << '\n';
  } catch (const tp::Error& error) {
    std::cout << "error " << static_cast<int>(error.code()) << ' '
              << error.what() << '\n';
  }
  std::cout.flush();
}

void step(const tp::Client& client, const tp::Result& line)
{
  tagger::digits::Inputs in;
  in.value = line.parameter<std::int64_t>("digit");
  tp::CallOptions options;
  options.sequenceId = line.parameter("sequence", "");
  options.sequenceStart = line.hasParameter("start");
  print([&] {
    return std::to_string(
        tagger::digits::Model(client).infer(in, options).get().answer(0));
  });
}

void tag(const tp::Client& client, const tp::Result& line)
{
  const tagger::Model model(client, line.parameter("model", "tagger"));
  tagger::Inputs in;
  in.hits = std::vector<float>(3 * line.parameter("hits", 1U), 1);
  std::vector<tagger::Future> futures(line.parameter("calls", 1U));
  for (tagger::Future& future : futures) {
    future = model.infer(in);
  }
  for (tagger::Future& future : futures) {
    print([&] {
      const tagger::Outputs out = future.get();
      const int process = out.parameter("process", 0);
      return (process == getpid() ? "local" : std::to_string(process)) + " " +
             std::to_string(out.labels(0));
    });
  }
}

void serveLines(const tp::Client& client)
{
  for (std::string text; std::getline(std::cin, text);) {
    std::istringstream words(text);
    const tp::Result line =
        settingsOf(std::istream_iterator<std::string>(words), {});
    if (line.hasParameter("digit")) {
      step(client, line);
    } else if (line.hasParameter("load")) {
      print([&] {
        const tp::Model model = client.model("tagger");
        line.parameter<bool>("load") ? model.load() : model.unload();
        return "done";
      });
    } else {
      tag(client, line);
    }
  }
}

}  // namespace

int main(int count, char** words)
{
  try {
    serveLines(
        tp::Client(words[1], optionsOf(settingsOf(words + 2, words + count))));
  } catch (const std::exception& error) {
    std::cout << "refused: " << error.what() << '\n';
  }
}
