#pragma once

#include <string>
#include <vector>

#include "perf/rounds.hpp"

namespace mrc::perf {

// perftest's header and table on stdout, followed by what the transport did.
void print_header(const Session& session);
void print_row(const Options& options, uint32_t size, const Outcome& outcome);
void print_totals(const Session& session, const Counters& totals, const std::vector<Figures>& rows);

// "RDMA_Write BW Test" and its kin.
std::string title_of(const Options& options);
// The key of the one figure that --output asks for.
const char* output_key(const Options& options);

// What the ports themselves have lost.
std::string describe_nic_counters(const Counters& totals);
nlohmann::ordered_json counters_as_json(const Counters& totals);

// Fails now, and not after the run, if the file cannot be written.
void check_json_file(const Options& options);
void write_json_file(const Session& session, const Counters& totals,
                     const std::vector<Figures>& rows);

}  // namespace mrc::perf
