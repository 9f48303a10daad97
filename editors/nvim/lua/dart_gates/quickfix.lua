-- Lists the surviving mutants of all files, open or not, in the quickfix list.

local server = require('dart_gates.server')

local M = {}

local TITLE = 'Surviving mutants'

function M.show_survivors()
  ---@param diagnostic vim.Diagnostic
  local survivors = vim.tbl_filter(function(diagnostic)
    return diagnostic.source == 'dart-gates' and diagnostic.code == 'mutant-survived'
  end, vim.diagnostic.get())
  local is_survivor_list = vim.fn.getqflist({ title = 0 }).title == TITLE
  if #survivors > 0 or is_survivor_list then
    local list = { title = TITLE, items = vim.diagnostic.toqflist(survivors) }
    vim.fn.setqflist({}, is_survivor_list and 'r' or ' ', list)
    vim.cmd('botright cwindow')
  end
  if #survivors == 0 then
    server.show_message('no survivors')
  end
end

return M
