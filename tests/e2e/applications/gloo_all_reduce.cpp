// One rank of a checked all-reduce over Gloo's verbs transport.
// usage: gloo_all_reduce RANK SIZE DIRECTORY
#include <gloo/allreduce_ring.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include <cstdio>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int rank = std::stoi(argv[1]);
  const int size = std::stoi(argv[2]);
  auto device = gloo::transport::ibverbs::CreateDevice({"mrc0", 1, 0});
  gloo::rendezvous::FileStore store(argv[3]);
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, size);
  context->connectFullMesh(store, device);

  std::vector<int> words(1 << 16);
  const int count = static_cast<int>(words.size());
  gloo::AllreduceRing<int> all_reduce(context, {words.data()}, count);
  for (int round = 0; round < 50; ++round) {
    std::iota(words.begin(), words.end(), round + rank);
    all_reduce.run();
    for (int i = 0; i < count; ++i) {
      if (words[i] != size * (round + i) + size * (size - 1) / 2) return 1;
    }
  }
  std::puts("the sums are right");
  std::fflush(stdout);
  // A peer may still need an ACK.
  std::getchar();
}
