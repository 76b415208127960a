// many_events SERVERS: sends 20,000 events from 8 threads, half of which use
// callbacks. It prints each process as it first answers. Before its last 2,000
// events it waits for a line of input, and then goes on until a third process
// has answered. With no SERVERS it races, for TSan to find.
#include <tagger/client.h>

#include <atomic>
#include <iostream>
#include <set>
#include <thread>

namespace tp = triton_pipeline;

std::string nameOfOtherRequest();

namespace {

std::mutex mutex;
std::set<int> processes;

void check(int event, const tagger::Outputs& out)
{
  const auto size = static_cast<std::size_t>(event % 50);
  if (out.labels.size() != size ||
      std::count(out.labels.begin(), out.labels.end(), 3 * event) !=
          event % 50) {
    throw std::runtime_error("a wrong answer for " + std::to_string(event));
  }
  const std::lock_guard lock(mutex);
  if (const int process = out.parameter<int>("process");
      processes.insert(process).second) {
    std::cout << "process " << process << '\n' << std::flush;
  }
}

void call(const tagger::Model& model, int event, bool withCallback)
{
  tagger::Inputs in;
  in.hits = std::vector<float>(
      3 * static_cast<std::size_t>(event % 50), static_cast<float>(event));
  if (withCallback) {
    const auto done = std::make_shared<std::promise<tagger::Future>>();
    std::future<tagger::Future> answer = done->get_future();
    model.infer(in, [done](tagger::Future ready) {
      done->set_value(std::move(ready));
    });
    check(event, answer.get().get());
  } else {
    check(event, model.infer(in).get());
  }
}

void send(const tagger::Model& model, int first, int last)
{
  std::atomic<int> next{first};
  std::vector<std::future<void>> threads(8);
  for (std::size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::async(std::launch::async, [&, t] {
      for (int event = next++; event < last; event = next++) {
        call(model, event, t % 2 == 0);
      }
    });
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

}  // namespace

int main(int count, char** words)
{
  if (count == 1) {
    [[maybe_unused]] const auto other =
        std::async(std::launch::async, [] { processes.insert(1); });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return static_cast<int>(processes.size());
  }
  try {
    const tagger::Model model{tp::Client(words[1])};
    send(model, 0, 18'000);
    std::cin.get();
    send(model, 18'000, 20'000);
    for (int more = 0; more < 1000 && processes.size() < 3; ++more) {
      send(model, 20'000, 20'100);
    }
    std::cout << "all right, beside " << nameOfOtherRequest() << '\n';
  } catch (const std::exception& error) {
    std::cout << "error: " << error.what() << '\n';
    return 1;
  }
}
