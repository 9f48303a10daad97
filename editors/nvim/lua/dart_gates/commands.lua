-- The LSP commands that the plugin handles when a code lens or a code action invokes them.

local prompts = require('dart_gates.prompts')
local server = require('dart_gates.server')

---@alias dart_gates.Handler fun(client: vim.lsp.Client, command: string, arguments: any[])

---@param handler dart_gates.Handler
---@return fun(command: lsp.Command, context: table)
local function create_callback(handler)
  return function(command, context)
    local client = assert(vim.lsp.get_client_by_id(context.client_id))
    handler(client, command.command, command.arguments or {})
  end
end

local commands = { ['dartGates.showLog'] = require('dart_gates.log').show_log }
for _, name in ipairs({ 'mutateFile', 'mutateGate', 'retestMutant', 'runCoverage', 'runAll' }) do
  commands['dartGates.' .. name] = create_callback(server.start_run)
end
for command in pairs(prompts.FORMS) do
  commands[command] = create_callback(prompts.add_entry)
end
return commands
