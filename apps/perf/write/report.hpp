// The reports of mrc_write_bw and mrc_write_lat, as text and as JSON. By default both follow
// perftest's layout and add MRC's own figures. With --plain they hold what perftest's would and
// nothing else, and MRC's own lines go to stderr.
#pragma once

#include <string>
#include <vector>

#include "perf/write/rounds.hpp"

namespace mrc::perf {

// These print the report in this order. `rows` has the results of each message size. A run without
// an end has no totals.
void print_waiting(const Options& options);
void print_header(const Session& session);
void print_row(const Options& options, uint32_t size, const RoundResult& result);
void print_end_of_table(const Options& options);
void print_totals(const Session& session, const Counters& totals, const std::vector<Figures>& rows);

// Writes the file of --out_json, and does nothing without that flag.
void write_json_file(const Session& session, const Counters& totals,
                     const std::vector<Figures>& rows, const std::vector<Interval>& series);

// The functions above call these for --plain.
void print_plain_waiting();
void print_plain_header(const Session& session);
void print_plain_row(const Options& options, uint32_t size, const RoundResult& result);
std::string plain_json(const Session& session, const Figures& row);

// Both layouts share the rest.
void print_rule();
// Returns the test's title in perftest's words, such as "RDMA_Write BW Test".
std::string title_of(const Options& options);
std::string headings_of(const Options& options);
// These return the key of the one result that --output asks for, in Figures and in the JSON file.
const char* output_key(const Options& options);
const char* output_json_key(const Options& options);

}  // namespace mrc::perf
