// The reports of mrc_write_bw and mrc_write_lat, as text and as JSON. Both keep perftest's layout,
// because scripts parse it, and add MRC's own counters at the end.
#pragma once

#include <string>
#include <vector>

#include "perf/write/rounds.hpp"

namespace mrc::perf {

// These print perftest's header and table on stdout, and then the transport's counters. `rows` has
// the results of each message size.
void print_header(const Session& session);
void print_row(const Options& options, uint32_t size, const RoundResult& result);
void print_totals(const Session& session, const Counters& totals, const std::vector<Figures>& rows);

// Returns the test's title in perftest's words, such as "RDMA_Write BW Test".
std::string title_of(const Options& options);
// Returns the key in Figures of the one result that --output asks for.
const char* output_key(const Options& options);

// Writes the file of --out_json, and does nothing without that flag.
void write_json_file(const Session& session, const Counters& totals,
                     const std::vector<Figures>& rows);

}  // namespace mrc::perf
