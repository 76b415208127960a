// event_loop SERVERS < EVENTS: clusters each event on the servers and in this
// process, from several threads, and compares the jets.
#include <jets/client.h>

#include <atomic>
#include <iostream>
#include <sstream>

namespace tp = triton_pipeline;

namespace {

struct Momentum {
  double px, py, pz, e;
};
using Event = std::vector<Momentum>;

// FastJet's text format: a particle on each line, and #END after each event.
std::vector<Event> readEvents(std::istream& text)
{
  std::vector<Event> events(1);
  for (std::string line; std::getline(text, line);) {
    Momentum p{};
    if (line.rfind("#END", 0) == 0) {
      events.emplace_back();
    } else if (std::istringstream(line) >> p.px >> p.py >> p.pz >> p.e) {
      events.back().push_back(p);
    } else if (line.find_first_not_of(" \r") != line.find('#')) {
      throw std::runtime_error("expected px py pz E, got: " + line);
    }
  }
  if (events.back().empty()) {
    events.pop_back();
  }
  if (events.empty()) {
    throw std::runtime_error("the standard input has no event");
  }
  return events;
}

// The framework's code is the same wherever the model runs.
std::vector<std::vector<double>> runLoop(
    const tp::Client& client, const std::vector<Event>& events,
    std::size_t count)
{
  const jets::Model model(client);
  std::vector<std::vector<double>> found(count);
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) {
      jets::Inputs in;
      in.particles = events[i % events.size()];
      const jets::Outputs out = model.infer(in).get();
      found[i].assign(out.jets.begin(), out.jets.end());
    }
  };
  std::vector<std::future<void>> threads(8);
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, work);
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
  return found;
}

}  // namespace

int main(int count, char** words)
{
  constexpr std::size_t kEvents = 1000;
  try {
    if (count != 2) {
      throw std::runtime_error("usage: event_loop HOST:PORT,... < EVENTS");
    }
    const std::vector<Event> events = readEvents(std::cin);
    const auto remote = runLoop(tp::Client(words[1]), events, kEvents);
    if (remote != runLoop(tp::Client::local(), events, kEvents)) {
      throw std::runtime_error("the servers found other jets than this build");
    }
    std::cout << "All " << kEvents
              << " events got the same jets in both ways.\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
