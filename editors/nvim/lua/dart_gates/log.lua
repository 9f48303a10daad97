-- Keeps the server's log, which has the output of failed tests. Neovim's own LSP log omits it.

local M = {}

local MAX_LINES = 5000

---@type string[]
local lines = {}

---@param message string
function M.append_message(message)
  vim.list_extend(lines, vim.split(message, '\r?\n'))
  if #lines > MAX_LINES then
    lines = vim.list_slice(lines, #lines - MAX_LINES + 1)
  end
end

--- Opens the log in a scratch window, at its end.
function M.show_log()
  vim.cmd('botright new')
  vim.api.nvim_buf_set_lines(0, 0, -1, true, #lines > 0 and lines or { 'The log is empty.' })
  vim.cmd('setlocal buftype=nofile bufhidden=wipe nobuflisted noswapfile nomodifiable | $')
end

return M
