-- Stores and formats each server's last dartGates/status notification.

local server = require('dart_gates.server')

local M = {}

---@class dart_gates.Coverage
---@field lines integer
---@field linesHit integer
---@field branches integer
---@field branchesTaken integer
---@field stale boolean

---@class dart_gates.Mutation
---@field survivors integer
---@field stale boolean

---@class dart_gates.File
---@field label string
---@field failure? string
---@field path string
---@field errors integer
---@field coverage? dart_gates.Coverage
---@field mutation? dart_gates.Mutation

---@class dart_gates.Package
---@field name string
---@field running boolean
---@field errors integer
---@field manifest? string
---@field gates dart_gates.File[]
---@field files dart_gates.File[] the mutated files outside the gates

---@type table<integer, dart_gates.Package[]> by client id
local packages_by_client = {}

---@param count integer
---@param noun string
---@return string
function M.format_count(count, noun)
  return ('%d %s%s'):format(count, noun, count == 1 and '' or 's')
end

--- Neovim 0.12 decodes JSON's null as vim.NIL, which is truthy.
---@generic T
---@param value T
---@return T?
local function convert_null(value)
  return value ~= vim.NIL and value or nil
end

---@param client_id integer
---@param status { packages: dart_gates.Package[] }
function M.update_status(client_id, status)
  for _, package in ipairs(status.packages) do
    package.manifest = convert_null(package.manifest)
    for file in vim.iter({ package.gates, package.files }):flatten() do
      file.coverage, file.mutation = convert_null(file.coverage), convert_null(file.mutation)
      file.failure = convert_null(file.failure)
    end
  end
  packages_by_client[client_id] = status.packages
  vim.api.nvim_exec_autocmds('User', { pattern = 'DartGatesStatus' })
  vim.cmd.redrawstatus({ bang = true })
end

---@return dart_gates.Package[]
function M.get_packages()
  local packages = {}
  for _, client in ipairs(server.get_clients()) do
    vim.list_extend(packages, packages_by_client[client.id] or {})
  end
  return packages
end

---@param results? dart_gates.Coverage|dart_gates.Mutation
---@return boolean
local function is_stale(results)
  return results ~= nil and results.stale
end

---@param packages dart_gates.Package[]
---@return string
local function format_gates_state(packages)
  local error_count, survivor_count, gate_count, pending_count = 0, 0, 0, 0
  local stale_mutation, stale_coverage = false, false
  for _, package in ipairs(packages) do
    error_count = error_count + package.errors
    for _, gate in ipairs(package.gates) do
      gate_count = gate_count + 1
      survivor_count = survivor_count + (gate.mutation and gate.mutation.survivors or 0)
      pending_count = pending_count + (gate.coverage and gate.mutation and 0 or 1)
      stale_mutation = stale_mutation or is_stale(gate.mutation)
      stale_coverage = stale_coverage or is_stale(gate.coverage)
    end
  end
  if error_count > 0 then
    return M.format_count(error_count, error_count == survivor_count and 'survivor' or 'problem')
  elseif stale_mutation then
    return 'out of date'
  elseif stale_coverage then
    return 'coverage out of date'
  end
  return pending_count > 0 and pending_count .. ' to run' or gate_count .. ' passing'
end

---@param packages dart_gates.Package[]
---@return string? state nil if no file has been mutated
local function format_files_state(packages)
  local survivor_count, state = 0, nil
  for _, package in ipairs(packages) do
    for _, file in ipairs(package.files) do
      if file.failure then
        return 'errored'
      end
      survivor_count = survivor_count + (file.mutation and file.mutation.survivors or 0)
      state = is_stale(file.mutation) and 'out of date' or state or 'no survivors'
    end
  end
  return survivor_count > 0 and M.format_count(survivor_count, 'survivor') or state
end

--- Summarizes the gates or, without a manifest, the mutated files.
---@return string
function M.format_summary()
  local packages, state, has_manifest = M.get_packages(), nil, false
  for _, package in ipairs(packages) do
    state = package.running and 'running' or state
    has_manifest = has_manifest or package.manifest ~= nil
  end
  state = state or (has_manifest and format_gates_state or format_files_state)(packages)
  return state and (has_manifest and 'Gates: ' or 'Mutants: ') .. state or ''
end

---@param gate dart_gates.File
---@return string
function M.format_gate(gate)
  local coverage = gate.coverage
  local parts = {}
  if coverage then
    table.insert(parts, ('%d/%d lines'):format(coverage.linesHit, coverage.lines))
    table.insert(parts, ('%d/%d branches'):format(coverage.branchesTaken, coverage.branches))
  else
    table.insert(parts, 'no coverage yet')
  end
  table.insert(parts, gate.label)
  if gate.errors > 0 then
    table.insert(parts, M.format_count(gate.errors, 'problem'))
  end
  if is_stale(coverage) then
    table.insert(parts, 'coverage out of date')
  end
  return ('%s: %s'):format(gate.path, table.concat(parts, ', '))
end

return M
