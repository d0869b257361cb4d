-- A Wireshark dissector for OCP MRC 1.0, and for the opcodes from 0xE0 on, which docs/extension.md
-- specifies. Fields are named as in `mrc decode --json`.
local mrc = Proto("mrc", "Multipath Reliable Connection")

local MRC_PORT, ROCE_PORT = 4971, 4791
local UDP_HEADER_SIZE, ICRC_SIZE = 8, 4

mrc.prefs.dscp_trimmed = Pref.uint("Trimmed DSCP", 47, "Of a packet that a switch has trimmed")
mrc.prefs.dscp_trimmed_last_hop =
  Pref.uint("Last-hop trimmed DSCP", 49, "Of a packet that the last switch has trimmed")

local OPCODES = {
  [0xC6] = "WRITE_FIRST", [0xC7] = "WRITE_MIDDLE", [0xC8] = "WRITE_LAST",
  [0xC9] = "WRITE_LAST_IMM", [0xCA] = "WRITE_ONLY", [0xCB] = "WRITE_ONLY_IMM", [0xD1] = "ACK",
  [0xD8] = "ENDPOINT_REQUEST", [0xD9] = "ENDPOINT_RESPONSE", [0xDC] = "SACK", [0xDD] = "NACK",
  [0xDE] = "PROBE",
  [0xE0] = "SEND_FIRST", [0xE1] = "SEND_MIDDLE", [0xE2] = "SEND_LAST", [0xE3] = "SEND_LAST_IMM",
  [0xE4] = "SEND_ONLY", [0xE5] = "SEND_ONLY_IMM", [0xEC] = "READ", [0xF0] = "RESPONSE",
  [0xF1] = "RNR_NAK", [0xF3] = "COMPARE_SWAP", [0xF4] = "FETCH_ADD", [0xF6] = "DATAGRAM",
  [0xF7] = "DATAGRAM_IMM", [0xFC] = "RESPONSE_SACK", [0xFD] = "RESPONSE_NACK",
  [0xFE] = "RESPONSE_PROBE",
}
local SYNDROMES = {
  [0x1F] = "ACK", [0x61] = "INVALID_REQUEST", [0x62] = "REMOTE_ACCESS_ERROR",
  [0x63] = "REMOTE_OPERATIONAL_ERROR",
}
local REASONS = {
  [0x01] = "TRIMMED", [0x02] = "TRIMMED_LASTHOP", [0x06] = "NO_BITMAP", [0x07] = "NO_PKT_BUFFER",
  [0x0A] = "NO_RESOURCE", [0x0B] = "PSN_OOR_WINDOW", [0x19] = "UNEXP_EVENT",
}
local MARKS = { [0] = "none", [1] = "skip once", [2] = "always skip" }
local OPERATIONS = { [0] = "PORT_STATUS", [1] = "EV_PROBE" }

-- A field is its name, its label, and its first byte and size. One that is part of a byte or a
-- word has a mask. One with `only` is there only if that says so of its header.
local function answers_probe(header) return header(1, 1):bitfield(6, 1) == 1 end
local HEADERS = {
  bth = { "Base Transport Header", 12,
    { "opcode", "Opcode", 0, 1, hex = true, names = OPCODES },
    { "se", "Solicited event", 1, 1, mask = 0x80 },
    { "m", "Migration state", 1, 1, mask = 0x40 },
    { "pad", "Pad bytes", 1, 1, mask = 0x30 },
    { "tver", "Transport version", 1, 1, mask = 0x0F },
    { "p_key", "Partition key", 2, 2, hex = true },
    { "var_res", "Variant byte", 4, 1, hex = true },
    { "dqp", "Destination QP", 5, 3, hex = true },
    { "a", "Acknowledgement requested", 8, 1, mask = 0x80 },
    { "rtx", "Resent", 8, 1, mask = 0x20 },
    { "ts", "Has a timestamp", 8, 1, mask = 0x10 },
    { "psn", "PSN", 9, 3 } },
  meth = { "Message header", 4,
    { "rqmsn", "Receive queue MSN", 0, 2 },
    { "msn", "MSN", 2, 2 } },
  tseth = { "Timestamp header", 4,
    { "tx_timestamp", "Timestamp", 0, 2 },
    { "tsr", "Private resolution", 2, 2, mask = 0x8000 },
    { "ftype", "Type", 2, 2, mask = 0x000F } },
  reth = { "RDMA header", 16,
    { "va", "Address", 0, 8, hex = true },
    { "r_key", "Remote key", 8, 4, hex = true },
    { "dmalen", "Message length", 12, 4 } },
  immdt = { "Immediate data", 4,
    { "value", "Value", 0, 4, hex = true } },
  operands = { "Atomic operands", 16,
    { "swap_add", "Value to swap in or add", 0, 8, hex = true },
    { "compare", "Value to compare", 8, 8, hex = true } },
  deth = { "Datagram header", 8,
    { "q_key", "Q_Key", 0, 4, hex = true },
    { "sqp", "Source QP", 5, 3, hex = true } },
  aeth = { "Acknowledgement header", 4,
    { "syndrome", "Syndrome", 0, 1, hex = true, names = SYNDROMES },
    { "msn", "MSN", 1, 3 } },
  seth = { "SACK header", 28,
    { "m", "Path mark", 1, 1, mask = 0x60, names = MARKS },
    { "pr", "Answers a probe", 1, 1, mask = 0x02 },
    { "ack_psn_offset", "Offset of the trigger's PSN", 2, 2, signed = true },
    { "probe_id", "Probe id", 2, 2, only = answers_probe },
    { "entropy", "Entropy", 4, 4, hex = true },
    { "spdcid", "Requester's QP", 8, 2, hex = true },
    { "dpdcid", "Responder's QP", 10, 2, hex = true },
    { "cack_psn", "Cumulative PSN", 13, 3 },
    { "cc_type", "Congestion control type", 16, 1, mask = 0xF0 },
    { "cc_fl", "Congestion control flags", 16, 1, mask = 0x0F },
    { "mpr", "Maximum PSN range", 17, 1 },
    { "sack_offset", "Offset of the bitmap", 18, 2, signed = true },
    { "sack_bitmap", "Bitmap", 20, 8, hex = true } },
  cc_state = { "Congestion control state", 8,
    { "tx_timestamp", "Echoed timestamp", 0, 2 },
    { "ooo_count", "Packets out of order", 2, 2, mask = 0x7FFF },
    { "restore_cwnd", "Restore the window", 4, 1, mask = 0x80 },
    { "rcv_cwnd_pen", "Window penalty", 4, 1, mask = 0x7F },
    { "rcvd_bytes", "Received, in units of 256 bytes", 5, 3 } },
  neth = { "NACK header", 20,
    { "nack_reason", "Reason", 2, 1, hex = true, names = REASONS },
    { "vendor_info", "Vendor's byte", 3, 1, hex = true },
    { "entropy", "Entropy", 4, 4, hex = true },
    { "spdcid", "Requester's QP", 8, 2, hex = true },
    { "dpdcid", "Responder's QP", 10, 2, hex = true },
    { "nack_psn", "PSN", 13, 3 },
    { "cc_type", "Congestion control type", 16, 1, mask = 0xF0 },
    { "cc_fl", "Congestion control flags", 16, 1, mask = 0x0F },
    { "tx_timestamp", "Echoed timestamp", 18, 2 } },
  peth = { "Probe header", 16,
    { "vendor_info", "Vendor's byte", 3, 1, hex = true },
    { "probe_id", "Probe id", 4, 2 },
    { "spdcid", "Requester's QP", 8, 2, hex = true },
    { "dpdcid", "Responder's QP", 10, 2, hex = true },
    { "tx_timestamp", "Timestamp", 12, 2 },
    { "tsr", "Private resolution", 14, 2, mask = 0x8000 },
    { "ftype", "Type", 14, 2, mask = 0x000F } },
  erth = { "Endpoint request header", 16,
    { "op", "Operation", 1, 1, mask = 0x03, names = OPERATIONS },
    { "vendor_info", "Vendor's byte", 3, 1, hex = true },
    { "port_status_mask", "Ports that work", 4, 4, hex = true },
    { "tx_timestamp", "Timestamp", 12, 2 },
    { "tsr", "Private resolution", 14, 2, mask = 0x8000 },
    { "ftype", "Type", 14, 2, mask = 0x000F } },
  eeth = { "Endpoint response header", 36,
    { "op", "Operation", 1, 1, mask = 0x0C, names = OPERATIONS },
    { "tx_timestamp", "Echoed timestamp", 28, 2 } },
}
local CONTROL_HEADERS = {
  [0xD1] = { "aeth" }, [0xD8] = { "erth" }, [0xD9] = { "eeth" }, [0xDC] = { "seth", "cc_state" },
  [0xDD] = { "neth" }, [0xDE] = { "peth" }, [0xF1] = { "neth" }, [0xFC] = { "seth", "cc_state" },
  [0xFD] = { "neth" }, [0xFE] = { "peth" },
}
local NACKS = { [0xDD] = true, [0xFD] = true }
local ATOMICS = { [0xF3] = true, [0xF4] = true }
local DATAGRAMS = { [0xF6] = true, [0xF7] = true }

local payload_field = ProtoField.bytes("mrc.payload", "Payload")
local icrc_field = ProtoField.bytes("mrc.icrc", "Invariant CRC")
local trimmed_field = ProtoField.bool("mrc.trimmed", "Trimmed by a switch")
local fields = { payload_field, icrc_field, trimmed_field }
for key, header in pairs(HEADERS) do
  header.whole = ProtoField.none("mrc." .. key, header[1])
  table.insert(fields, header.whole)
  for i = 3, #header do
    local field = header[i]
    local make = ProtoField[(field.signed and "int" or "uint") .. 8 * field[4]]
    field.made = make("mrc." .. key .. "." .. field[1], field[2],
                      field.hex and base.HEX or base.DEC, field.names, field.mask)
    table.insert(fields, field.made)
  end
end
mrc.fields = fields

local too_short = ProtoExpert.new("mrc.too_short", "The packet ends within its headers",
                                  expert.group.MALFORMED, expert.severity.ERROR)
local unsupported = ProtoExpert.new("mrc.unsupported", "MRC 1.0 has no such opcode",
                                    expert.group.PROTOCOL, expert.severity.WARN)
local cut = ProtoExpert.new("mrc.cut", "The capture ends before the packet's iCRC",
                            expert.group.UNDECODED, expert.severity.NOTE)
mrc.experts = { too_short, unsupported, cut }

local ipv4_dscp, ipv6_dscp = Field.new("ip.dsfield.dscp"), Field.new("ipv6.tclass.dscp")
local udp_length = Field.new("udp.length")
local tunnel_fields =
  { udp_length, Field.new("eth.type"), Field.new("gre.proto"), Field.new("mpls.label") }

-- A frame has a field once for each header that holds it. This returns the innermost one.
local function innermost(field)
  local all = { field() }
  return all[#all]
end

local function tunnel_lies_between(outer, inner)
  for _, field in ipairs(tunnel_fields) do
    for _, found in ipairs({ field() }) do
      if found.offset > outer.offset and found.offset < inner.offset then return true end
    end
  end
  return false
end

-- A switch that trims marks SRv6's outer header if there is one, and else the packet's own. The
-- DSCP of a tunnel or a mirror session around the packet does not count.
local function is_trimmed()
  local ipv6 = { ipv6_dscp() }
  local marked = innermost(ipv4_dscp)
  if #ipv6 > 0 and (not marked or ipv6[#ipv6].offset > marked.offset) then
    marked = table.remove(ipv6)
  end
  if not marked then return false end
  local outer = ipv6[#ipv6]
  if outer and not tunnel_lies_between(outer, marked) then marked = outer end
  return marked.value == mrc.prefs.dscp_trimmed or marked.value == mrc.prefs.dscp_trimmed_last_hop
end

-- A snap length leaves the packet's true size in the capture. A mirror port that truncates does
-- not, and then only the UDP length tells. A NACK may carry another packet's UDP length.
local function is_cut(buffer)
  if buffer:len() < buffer:reported_len() then return true end
  local length = innermost(udp_length)
  if not length or length.value <= UDP_HEADER_SIZE + buffer:len() then return false end
  return not NACKS[buffer(0, 1):uint()] or
         buffer:len() < HEADERS.bth[2] + HEADERS.neth[2] + ICRC_SIZE
end

local function is_data(opcode) return OPCODES[opcode] and not CONTROL_HEADERS[opcode] end

local function headers_behind(bth, trimmed)
  local opcode = bth(0, 1):uint()
  if not is_data(opcode) then return CONTROL_HEADERS[opcode] or {} end
  local keys = {}
  if not DATAGRAMS[opcode] then
    table.insert(keys, "meth")
    if bth(8, 1):bitfield(3, 1) == 1 then table.insert(keys, "tseth") end
  end
  if trimmed then return keys end
  table.insert(keys, DATAGRAMS[opcode] and "deth" or "reth")
  if OPCODES[opcode]:find("_IMM$") then table.insert(keys, "immdt") end
  return keys
end

-- Returns where the header ends, or nothing if the capture does not hold it.
local function add_header(tree, buffer, offset, key)
  local header = HEADERS[key]
  if offset + header[2] > buffer:len() then return nil end
  local bytes = buffer(offset, header[2])
  local branch = tree:add(header.whole, bytes)
  for i = 3, #header do
    local field = header[i]
    if not field.only or field.only(bytes) then branch:add(field.made, bytes(field[3], field[4])) end
  end
  return offset + header[2]
end

local function summary(buffer, trimmed)
  local opcode = buffer(0, 1):uint()
  local text = string.format("%s qp 0x%06x psn %d", OPCODES[opcode] or "UNSUPPORTED",
                             buffer(5, 3):uint(), buffer(9, 3):uint())
  if NACKS[opcode] and buffer:len() > 14 then
    text = text .. " " .. (REASONS[buffer(14, 1):uint()] or "")
  elseif opcode == 0xD1 and buffer:len() > 12 and buffer(12, 1):uint() > 0x1F then
    text = text .. " NAK " .. (SYNDROMES[buffer(12, 1):uint()] or "")
  end
  if buffer(8, 1):bitfield(2, 1) == 1 then text = text .. " [resent]" end
  return trimmed and text .. " [trimmed]" or text
end

local udp_ports = DissectorTable.get("udp.port")
local roce = udp_ports:get_dissector(ROCE_PORT)

function mrc.dissector(buffer, packet, root)
  -- RoCE shares a port with MRC, and has other opcodes.
  if buffer:len() == 0 or not (buffer(0, 1):bitfield(0, 3) == 6 or OPCODES[buffer(0, 1):uint()]) then
    return packet.dst_port == ROCE_PORT and roce and roce:call(buffer, packet, root) or 0
  end
  packet.cols.protocol = "MRC"
  local tree = root:add(mrc, buffer())
  local trimmed = is_trimmed()
  if trimmed then tree:add(trimmed_field, true):set_generated() end

  local offset = add_header(tree, buffer, 0, "bth")
  if offset then
    packet.cols.info = summary(buffer, trimmed)
    if not OPCODES[buffer(0, 1):uint()] then tree:add_proto_expert_info(unsupported) end
    for _, key in ipairs(headers_behind(buffer(0, offset), trimmed)) do
      offset = offset and add_header(tree, buffer, offset, key)
    end
  end
  if trimmed then return buffer:len() end
  if is_cut(buffer) then
    tree:add_proto_expert_info(cut)
    packet.cols.info:append(" [truncated]")
    return buffer:len()
  end

  local icrc_at = buffer:len() - ICRC_SIZE
  if not offset or offset > icrc_at then
    tree:add_proto_expert_info(too_short)
    return buffer:len()
  end
  local payload_size = icrc_at - offset - buffer(1, 1):bitfield(2, 2)
  if ATOMICS[buffer(0, 1):uint()] and payload_size == HEADERS.operands[2] then
    add_header(tree, buffer, offset, "operands")
  end
  if is_data(buffer(0, 1):uint()) and payload_size > 0 then
    tree:add(payload_field, buffer(offset, payload_size))
  end
  tree:add(icrc_field, buffer(icrc_at, ICRC_SIZE))
  return buffer:len()
end

udp_ports:add(MRC_PORT, mrc)
udp_ports:add(ROCE_PORT, mrc)

-- A Mellanox switch mirrors frames in GRE, behind a header that Wireshark does not know.
local MELLANOX_GRE_PROTOCOL, MELLANOX_HEADER_SIZE = 0x8949, 22
local mirror = Proto("mrc_mellanox_mirror", "Mellanox mirror header")
local ethernet = Dissector.get("eth_withoutfcs")

function mirror.dissector(buffer, packet, root)
  if buffer:len() <= MELLANOX_HEADER_SIZE then return 0 end
  root:add(mirror, buffer(0, MELLANOX_HEADER_SIZE))
  -- Wireshark raises an error if the mirrored frame is cut, and has already marked the frame.
  pcall(ethernet.call, ethernet, buffer(MELLANOX_HEADER_SIZE):tvb(), packet, root)
  return buffer:len()
end

local gre_protocols = DissectorTable.get("gre.proto")
if not gre_protocols:get_dissector(MELLANOX_GRE_PROTOCOL) then
  gre_protocols:add(MELLANOX_GRE_PROTOCOL, mirror)
end
