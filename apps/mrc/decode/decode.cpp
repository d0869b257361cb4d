#include "mrc/decode/decode.hpp"

#include <pcap/pcap.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "mrc/decode/describe.hpp"

namespace mrc::cli {

int decode(const DecodeOptions& options) {
  std::array<char, PCAP_ERRBUF_SIZE> problem{};
  const std::unique_ptr<pcap_t, void (*)(pcap_t*)> capture(
      pcap_open_offline_with_tstamp_precision(options.file.c_str(), PCAP_TSTAMP_PRECISION_NANO,
                                              problem.data()),
      pcap_close);
  if (!capture)
    throw Error(EINVAL, "cannot read {} as a capture: {}", options.file, problem.data());
  if (pcap_datalink(capture.get()) != DLT_EN10MB) {
    throw Error(EINVAL, "{} does not hold Ethernet frames; capture on one interface, not on 'any'",
                options.file);
  }

  timeval first{};
  for (uint64_t number = 1;; ++number) {
    pcap_pkthdr* header = nullptr;
    const uint8_t* bytes = nullptr;
    const int status = pcap_next_ex(capture.get(), &header, &bytes);
    if (status == PCAP_ERROR_BREAK) break;
    if (status != 1) {
      throw Error(EIO, "{} is damaged at frame {}: {}", options.file, number,
                  pcap_geterr(capture.get()));
    }
    DecodedFrame frame{};
    frame.result = wire::parse({bytes, header->caplen}, options.dialect, frame.packet);
    if (number == 1) first = header->ts;
    const double seconds = static_cast<double>(header->ts.tv_sec - first.tv_sec) +
                           static_cast<double>(header->ts.tv_usec - first.tv_usec) * 1e-9;
    fmt::print("{}\n", options.json
                           ? describe_as_json(frame)
                           : fmt::format("{} {:.9f} {}", number, seconds, describe(frame)));
  }
  if (std::fflush(stdout) != 0) throw Error(EIO, "cannot write the output: {}", errno_text());
  return 0;
}

}  // namespace mrc::cli
