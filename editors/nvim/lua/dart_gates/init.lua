-- The plugin's public Lua API. All other features are exposed through :DartGates and vim.lsp.

local M = {}

--- Returns a summary of all gates for 'statusline', or '' if there are no gates.
---@return string
function M.statusline()
  return require('dart_gates.status').format_summary()
end

return M
