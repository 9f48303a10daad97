-- Helpers for the test scenarios, which run in a copy of the example package.

local M = {}

-- Only a failing test reaches this timeout, so it is long enough for a loaded machine.
local TIMEOUT_MS = 60000

M.GATE, M.TEST, M.MANIFEST = 'lib/fee.dart', 'test/fee_test.dart', 'test-gates.json'
M.BOUNDARY_ASSERTION = 'expect(shippingFee(5000, 1000), 0);'

---@type string[] every message passed to vim.notify
M.notifications = {}

rawset(vim, 'notify', function(message)
  table.insert(M.notifications, message)
end)
vim.opt.shortmess:append('F')
vim.o.report = 1000
-- Neovim prints the label of each workspace edit.
rawset(_G, 'print', function() end)

---@param name string
---@param body fun()
function M.run_step(name, body)
  local ok, err = xpcall(body, debug.traceback)
  -- Neovim reports an error in a callback without raising it.
  if ok and vim.v.errmsg ~= '' then
    ok, err = false, vim.v.errmsg
  end
  io.stdout:write(('  %s %s\n'):format(ok and 'ok    ' or 'FAILED', name))
  io.stdout:flush()
  if not ok then
    local diagnostics = vim.tbl_map(function(diagnostic)
      return ('%s:%d %s'):format(
        vim.fn.bufname(diagnostic.bufnr),
        diagnostic.lnum + 1,
        diagnostic.message
      )
    end, vim.diagnostic.get())
    local state = { diagnostics = diagnostics, notifications = M.notifications }
    io.stdout:write(err, '\n', vim.inspect(state), '\n')
    pcall(M.stop_servers)
    os.exit(1)
  end
end

---@param description string
---@param condition fun(): any
function M.wait_until(description, condition)
  local function is_satisfied()
    return condition() and true or false
  end
  assert(vim.wait(TIMEOUT_MS, is_satisfied, 20), 'timed out waiting for ' .. description)
end

---@param actual any
---@param expected any
function M.assert_equal(actual, expected)
  local message = ('expected %s, got %s'):format(vim.inspect(expected), vim.inspect(actual))
  assert(vim.deep_equal(actual, expected), message)
end

---@param text string
---@param substring string
function M.assert_contains(text, substring)
  assert(text:find(substring, 1, true), ('expected %q in %q'):format(substring, text))
end

---@param file string
---@return string
function M.read_file(file)
  return table.concat(vim.fn.readfile(file), '\n')
end

--- Opens a file and waits for the server to attach.
---@param file string
function M.open_file(file)
  vim.cmd.drop(file)
  M.wait_until('the server', function()
    return vim.lsp.get_clients({ name = 'dart_gates', bufnr = 0 })[1]
  end)
end

--- Replaces text within one line of the current buffer.
---@param old string
---@param new string
function M.replace_text(old, new)
  for index, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local first, last = line:find(old, 1, true)
    if first and last then
      return vim.api.nvim_buf_set_text(
        0,
        index - 1,
        first - 1,
        index - 1,
        last,
        vim.split(new, '\n')
      )
    end
  end
  error('the buffer does not contain ' .. old)
end

function M.write_buffer()
  vim.cmd('silent write')
end

--- Leaves three survivors: two at the free-shipping threshold, one in an error message.
function M.weaken_test()
  M.open_file(M.TEST)
  M.replace_text(M.BOUNDARY_ASSERTION, '// boundary')
  M.replace_text('shippingFee(5000, 1000, express', 'shippingFee(6000, 1000, express')
  M.replace_text("'A parcel must weigh something.'", 'anything')
  M.write_buffer()
end

---@param file string
---@param code string
---@return vim.Diagnostic[] sorted by line
function M.get_diagnostics(file, code)
  local matches = vim.tbl_filter(function(diagnostic)
    return diagnostic.source == 'dart-gates' and diagnostic.code == code
  end, vim.diagnostic.get(vim.fn.bufadd(file)))
  table.sort(matches, function(a, b)
    return a.lnum < b.lnum
  end)
  return matches
end

--- Waits until the source texts of the gate's `mutant-survived` diagnostics equal `expected`.
---@param expected string[]
function M.wait_for_survivors(expected)
  vim.fn.bufload(vim.fn.bufadd(M.GATE))
  M.wait_until('survivors at ' .. vim.inspect(expected), function()
    local marked_texts = vim.tbl_map(function(diagnostic)
      return vim.api.nvim_buf_get_text(
        diagnostic.bufnr,
        diagnostic.lnum,
        diagnostic.col,
        diagnostic.end_lnum,
        diagnostic.end_col,
        {}
      )[1]
    end, M.get_diagnostics(M.GATE, 'mutant-survived'))
    return vim.deep_equal(marked_texts, expected)
  end)
end

--- Returns the titles of the code actions at the cursor, and selects the first that has `pattern`.
---@param pattern string
---@return string[]
function M.select_code_action(pattern)
  local titles
  rawset(vim.ui, 'select', function(items, options, on_choice)
    titles = vim.tbl_map(options.format_item, items)
    on_choice(vim.iter(items):find(function(item)
      return options.format_item(item):find(pattern) ~= nil
    end))
  end)
  vim.lsp.buf.code_action()
  M.wait_until('the code actions', function()
    return titles
  end)
  M.assert_contains(table.concat(titles, '\n'), pattern)
  return titles
end

--- Selects the allow quick-fix of the gate's first survivor, as `gra` does.
function M.select_allow_action()
  M.open_file(M.GATE)
  local survivor = M.get_diagnostics(M.GATE, 'mutant-survived')[1]
  vim.api.nvim_win_set_cursor(0, { survivor.lnum + 1, survivor.col })
  M.select_code_action('equivalentMutants')
end

---@param command string
---@param expected_code integer
function M.assert_batch_exit_code(command, expected_code)
  local result = vim.system({ 'dart-gates', '--batch', command }):wait(TIMEOUT_MS)
  local output = result.stdout .. result.stderr
  assert(
    result.code == expected_code,
    ('%s exited with %d: %s'):format(command, result.code, output)
  )
end

---@param start_run fun()
---@return dart_gates.RunResult
function M.wait_for_run(start_run)
  local result
  vim.api.nvim_create_autocmd('User', {
    pattern = 'DartGatesRunEnded',
    once = true,
    callback = function(event)
      result = event.data
    end,
  })
  start_run()
  M.wait_until('the run to end', function()
    return result
  end)
  return result
end

---@param subcommand string
---@return dart_gates.RunResult
function M.run_subcommand(subcommand)
  return M.wait_for_run(function()
    vim.cmd('DartGates ' .. subcommand)
  end)
end

---@param expected string
function M.wait_for_statusline(expected)
  M.wait_until(expected, function()
    return require('dart_gates').statusline() == expected
  end)
end

---@param text string
function M.wait_for_notification(text)
  M.wait_until('the notification ' .. text, function()
    return table.concat(M.notifications, '\n'):find(text, 1, true)
  end)
end

--- Returns the commands of the current buffer's code lenses.
---@return lsp.Command[]
function M.request_lens_commands()
  local params = { textDocument = vim.lsp.util.make_text_document_params() }
  local response = vim.lsp.get_clients()[1]:request_sync('textDocument/codeLens', params, TIMEOUT_MS)
  return vim.tbl_map(function(lens)
    return lens.command
  end, assert(response).result)
end

function M.stop_servers()
  for _, client in ipairs(vim.lsp.get_clients()) do
    client:stop()
  end
  M.wait_until('the server to exit', function()
    return #vim.api.nvim_get_proc_children(vim.fn.getpid()) == 0
  end)
end

return M
