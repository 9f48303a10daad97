-- :DartGates and its completion.

local server = require('dart_gates.server')
local status = require('dart_gates.status')

local M = {}

---@class dart_gates.Subcommand
---@field run fun(argument?: string)
---@field arguments? string[] the valid arguments
---@field accepts_any_argument? true
---@field works_without_server? true

--- Returns an action that runs `command` on the current buffer's package, or on every package if
--- no server is attached to the buffer.
---@param command string
---@return fun(argument?: string)
local function create_package_action(command)
  return function(argument)
    local buffer_client = server.get_buffer_client()
    for _, client in ipairs(buffer_client and { buffer_client } or server.get_clients()) do
      local uri = buffer_client and vim.uri_from_bufnr(0) or vim.NIL
      server.start_run(client, command, { uri, argument })
    end
  end
end

--- Returns an action that passes `command` for the current buffer's file to `handler`.
---@param command string
---@param handler dart_gates.Handler
---@return fun()
local function create_file_action(command, handler)
  return function()
    local client = server.get_buffer_client()
    if client then
      handler(client, command, { vim.uri_from_bufnr(0) })
    else
      server.show_message('open a Dart file of a package first', vim.log.levels.ERROR)
    end
  end
end

--- Returns an action that sends `command` to every server.
---@param command string
---@return fun()
local function create_server_action(command)
  return function()
    for _, client in ipairs(server.get_clients()) do
      server.execute_command(client, command, {})
    end
  end
end

local function print_status()
  local lines = {}
  for _, package in ipairs(status.get_packages()) do
    table.insert(lines, package.name)
    for _, gate in ipairs(package.gates) do
      table.insert(lines, '  ' .. status.format_gate(gate))
    end
    for _, file in ipairs(package.files) do
      table.insert(lines, ('  %s (not a gate): %s'):format(file.path, file.label))
    end
  end
  local summary = status.format_summary()
  table.insert(lines, summary ~= '' and summary or 'No results yet: use :DartGates mutate')
  vim.api.nvim_echo({ { table.concat(lines, '\n') } }, true, {})
end

---@param state? 'on'|'off' nil toggles the setting
local function set_run_on_save(state)
  local clients = server.get_clients()
  local was_enabled = vim.tbl_get(clients[1].settings, 'dartGates', 'runOnSave') == true
  local enabled = state == 'on' or (state == nil and not was_enabled)
  local change = { dartGates = { runOnSave = enabled } }
  -- Applies the setting to servers that start later.
  vim.lsp.config('dart_gates', { settings = change })
  for _, client in ipairs(clients) do
    client.settings = vim.tbl_deep_extend('force', client.settings, change)
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
  server.show_message('run on save is ' .. (enabled and 'on' or 'off'))
end

---@type table<string, dart_gates.Subcommand>
local subcommands = {
  all = { run = create_package_action('dartGates.runAll') },
  cancel = { run = create_server_action('dartGates.cancel') },
  changed = {
    run = create_package_action('dartGates.mutateChangedLines'),
    accepts_any_argument = true,
  },
  clear = { run = create_server_action('dartGates.clearResults') },
  coverage = { run = create_package_action('dartGates.runCoverage') },
  gate = { run = create_file_action('dartGates.addGate', require('dart_gates.prompts').add_entry) },
  log = { run = require('dart_gates.log').show_log, works_without_server = true },
  mutate = { run = create_file_action('dartGates.mutateFile', server.start_run) },
  ['on-save'] = { run = set_run_on_save, arguments = { 'off', 'on' } },
  package = { run = create_package_action('dartGates.mutatePackage') },
  status = { run = print_status },
  survivors = { run = require('dart_gates.quickfix').show_survivors },
}

local subcommand_names = vim.tbl_keys(subcommands)
table.sort(subcommand_names)

---@param subcommand dart_gates.Subcommand
---@param argument string
---@return boolean
local function is_valid_argument(subcommand, argument)
  return subcommand.accepts_any_argument or vim.list_contains(subcommand.arguments or {}, argument)
end

---@param words string[]
function M.execute_subcommand(words)
  local name, argument = words[1] or 'status', words[2]
  local subcommand = subcommands[name]
  local error_message
  if not subcommand then
    error_message = ('unknown command "%s": use %s'):format(
      name,
      table.concat(subcommand_names, ', ')
    )
  elseif words[3] or (argument and not is_valid_argument(subcommand, argument)) then
    local count = subcommand.accepts_any_argument and 'one argument at most' or 'no argument'
    local expected = table.concat(subcommand.arguments or { count }, ' or ')
    error_message = ('%s takes %s'):format(name, expected)
  elseif #server.get_clients() == 0 and not subcommand.works_without_server then
    error_message = 'no server is running: see :checkhealth dart_gates'
  else
    return subcommand.run(argument)
  end
  server.show_message(error_message, vim.log.levels.ERROR)
end

---@param lead string the word being typed
---@param line string the command line up to the cursor
---@return string[]
function M.complete_arguments(lead, line)
  local arguments = line:sub(1, #line - #lead):match('Dart%a*(.*)') or ''
  local words = vim.split(arguments, '%s+', { trimempty = true })
  local subcommand = #words == 1 and subcommands[words[1]]
  local candidates = #words == 0 and subcommand_names or subcommand and subcommand.arguments or {}
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

return M
