-- Asks for the texts of a manifest entry. LSP has no text input, so the server leaves them empty.

local server = require('dart_gates.server')

local M = {}

---@class dart_gates.EntryForm
---@field offset integer the number of the command's arguments that precede those of `fields`
---@field fields { key: string, prompt: string }[]
---@field confirmation string

local DECIDES_FIELD = { key = 'decides', prompt = 'What does this file decide? ' }

---@type table<string, dart_gates.EntryForm> by command
M.FORMS = {
  ['dartGates.allowMutant'] = {
    offset = 2,
    fields = { { key = 'reason', prompt = 'Why can no test catch this change? ' } },
    confirmation = 'allowed the mutant in test-gates.json',
  },
  ['dartGates.addGate'] = {
    offset = 1,
    fields = { DECIDES_FIELD, { key = 'impact', prompt = 'What does a wrong decision cost? ' } },
    confirmation = 'added the gate to test-gates.json',
  },
  ['dartGates.addCandidate'] = {
    offset = 1,
    fields = { DECIDES_FIELD, { key = 'blocker', prompt = 'What keeps it from being a gate? ' } },
    confirmation = 'added the candidate to test-gates.json',
  },
}

---@type table<integer, true> by client id
local wrapped_clients = {}

--- `data` maps the name of the command that replaces the edit to its first arguments.
---@param action lsp.CodeAction
local function replace_edit_with_prompt(action)
  local name, arguments = next(type(action.data) == 'table' and action.data --[[@as table]] or {})
  if name then
    action.edit = nil
    action.command = { title = action.title, command = 'dartGates.' .. name, arguments = arguments }
  end
end

--- Wraps `request`, because vim.lsp.buf.code_action() and pickers bypass a client's `handlers`.
---@param client vim.lsp.Client
function M.install_prompts(client)
  if wrapped_clients[client.id] then
    return
  end
  wrapped_clients[client.id] = true
  local request = client.request
  rawset(client, 'request', function(self, method, params, handler, ...)
    if method ~= 'textDocument/codeAction' or not handler then
      return request(self, method, params, handler, ...)
    end
    return request(self, method, params, function(err, actions, ...)
      vim.iter(actions or {}):each(replace_edit_with_prompt)
      return handler(err, actions, ...)
    end, ...)
  end)
end

--- Prompts for the fields that `arguments` lacks, executes `command` and writes the manifest.
---@param client vim.lsp.Client
---@param command string a key of `FORMS`
---@param arguments any[]
function M.add_entry(client, command, arguments)
  local form = M.FORMS[command]
  local field = form.fields[#arguments - form.offset + 1]
  if not field then
    return server.execute_command(client, command, arguments, function(entry)
      server.save_buffer(vim.uri_to_bufnr(entry.uri))
      server.show_message(form.confirmation)
    end)
  end
  vim.ui.input({ prompt = field.prompt }, function(input)
    if input and vim.trim(input) == '' then
      -- Otherwise the message continues the line of the built-in prompt.
      vim.cmd.redraw()
      local message = ('nothing was added: "%s" must not be empty'):format(field.key)
      server.show_message(message, vim.log.levels.WARN)
    elseif input then
      M.add_entry(client, command, vim.list_extend(vim.deepcopy(arguments), { input }))
    end
  end)
end

return M
