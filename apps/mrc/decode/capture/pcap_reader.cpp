#include "mrc/decode/capture/pcap_reader.hpp"

#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <exception>

#include "mrc/decode/capture/capture_error.hpp"

namespace mrc::cli {
namespace {

// If two pcap files are joined with `cat`, libpcap takes the second file's header for an empty
// record whose time is the magic number.
bool is_file_header(const pcap_pkthdr& record) {
  const auto is_magic = [](uint32_t word) { return word == 0xA1B2C3D4 || word == 0xA1B23C4D; };
  const auto seconds = static_cast<uint32_t>(record.ts.tv_sec);
  return record.caplen == 0 && (is_magic(seconds) || is_magic(__builtin_bswap32(seconds)));
}

class PcapReader final : public CaptureReader {
 public:
  explicit PcapReader(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {
    std::unique_ptr<FILE, int (*)(FILE*)> file(fopencookie(this, "r", {.read = supply}), fclose);
    if (!file) throw std::bad_alloc();
    std::array<char, PCAP_ERRBUF_SIZE> problem{};
    pcap_.reset(pcap_fopen_offline_with_tstamp_precision(file.get(), PCAP_TSTAMP_PRECISION_NANO,
                                                         problem.data()));
    if (!pcap_) {
      if (failure_) std::rethrow_exception(failure_);
      throw CaptureError(
          "{}; give a pcap or pcapng file, as `tcpdump -w` or `editcap -F pcapng` writes it",
          problem.data());
    }
    std::ignore = file.release();  // pcap_close() closes the file.
  }

  std::optional<CapturedFrame> next() override {
    pcap_pkthdr* record = nullptr;
    const uint8_t* bytes = nullptr;
    const int status = pcap_next_ex(pcap_.get(), &record, &bytes);
    if (failure_) std::rethrow_exception(failure_);
    if (status == PCAP_ERROR_BREAK) return std::nullopt;
    if (status != 1) {
      if (std::feof(pcap_file(pcap_.get())) != 0) throw cut_off("a record");
      throw CaptureError("{}; copy the file again", pcap_geterr(pcap_.get()));
    }
    if (is_file_header(*record)) {
      throw CaptureError("another pcap file starts here; join pcap files with mergecap, not cat");
    }
    // The file's seconds are unsigned, but libpcap reads them as signed. tv_usec holds nanoseconds.
    const CaptureTime seconds = static_cast<uint32_t>(record->ts.tv_sec);
    return CapturedFrame{pcap_datalink(pcap_.get()),
                         {bytes, record->caplen},
                         record->len,
                         seconds * 1'000'000'000 + record->ts.tv_usec};
  }

  std::optional<int> only_link_type() const override { return pcap_datalink(pcap_.get()); }

 private:
  // libpcap reads its FILE through this function. An exception must not pass through C code, so it
  // is stored until libpcap has returned.
  static ssize_t supply(void* cookie, char* space, size_t size) {
    auto& reader = *static_cast<PcapReader*>(cookie);
    try {
      const auto bytes = reader.stream_->peek(1);
      const size_t count = std::min(size, bytes.size());
      std::memcpy(space, bytes.data(), count);
      reader.stream_->consume(count);
      return static_cast<ssize_t>(count);
    } catch (...) {
      reader.failure_ = std::current_exception();
      return -1;
    }
  }

  std::unique_ptr<ByteStream> stream_;
  std::exception_ptr failure_;
  std::unique_ptr<pcap_t, void (*)(pcap_t*)> pcap_{nullptr, pcap_close};
};

}  // namespace

std::unique_ptr<CaptureReader> read_pcap(std::unique_ptr<ByteStream> stream) {
  return std::make_unique<PcapReader>(std::move(stream));
}

}  // namespace mrc::cli
