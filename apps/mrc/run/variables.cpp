#include "mrc/run/variables.hpp"

#include <array>
#include <cstdlib>
#include <utility>

namespace mrc::cli {

void set_application_variables() {
  constexpr std::array<std::pair<const char*, const char*>, 11> kDefaults{{
      {"UCX_NET_DEVICES", "mrc0:1"},
      {"UCX_TLS", "rc_v,self"},
      {"UCX_IB_ROCE_REACHABILITY_MODE", "all"},
      {"UCX_FENCE_MODE", "weak"},
      {"UCX_WARN_UNUSED_ENV_VARS", "n"},
      {"FI_PROVIDER", "verbs"},
      {"NCCL_NET", "IB"},
      {"NCCL_IB_HCA", "=mrc0"},
      {"OMPI_MCA_opal_common_ucx_devices", "any"},
      {"OMPI_MCA_opal_common_ucx_tls", "any"},
      {"OMPI_MCA_mtl_ofi_provider_include", "verbs;ofi_rxm"},
  }};
  for (const auto& [name, value] : kDefaults) setenv(name, value, 0);

  // A user who has chosen any of Open MPI's transports does not want UCX put above it.
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("OMPI_MCA_btl")) return;
  setenv("OMPI_MCA_osc", "^pt2pt", 0);
  if (!is_set("OMPI_MCA_mtl")) setenv("OMPI_MCA_pml", "ucx,ob1", 0);
}

}  // namespace mrc::cli
