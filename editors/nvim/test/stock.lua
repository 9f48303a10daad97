-- The server in Neovim without the plugin.

local t = require('harness')

vim.lsp.config('dart_gates', {
  cmd = { 'dart-gates', '--stdio' },
  filetypes = { 'dart', 'json' },
  root_markers = { 'test-gates.json', 'pubspec.yaml' },
})
vim.lsp.enable('dart_gates')

---@param file string
---@param code string
---@param line? integer 1-based
local function wait_for_error(file, code, line)
  t.wait_until(code .. ' in ' .. file, function()
    local first = t.get_diagnostics(file, code)[1]
    return first
      and first.severity == vim.diagnostic.severity.ERROR
      and (not line or first.lnum + 1 == line)
  end)
end

---@param file string
---@param code string
local function wait_for_no_diagnostic(file, code)
  t.wait_until('no ' .. code .. ' in ' .. file, function()
    return #t.get_diagnostics(file, code) == 0
  end)
end

t.run_step('an unsaved impure import in a dependency is reported on the unopened gate', function()
  t.open_file('lib/money.dart')
  t.replace_text('/// An amount', "import 'dart:io';\n/// An amount")
  wait_for_error(t.GATE, 'impure-import', 1)
  t.replace_text("import 'dart:io';", '')
  wait_for_no_diagnostic(t.GATE, 'impure-import')
  t.write_buffer()
end)

t.run_step('a shared line is reported before it is saved', function()
  t.open_file(t.GATE)
  t.replace_text('  return 0;', '  if (member) return 1; else return 0;')
  wait_for_error(t.GATE, 'shared-line', 23)
  vim.cmd('silent edit!')
  wait_for_no_diagnostic(t.GATE, 'shared-line')
end)

t.run_step('removing a test file from disk reports test-missing', function()
  assert(os.rename('test/due_date_test.dart', 'renamed_test'))
  wait_for_error('lib/due_date.dart', 'test-missing')
  assert(os.rename('renamed_test', 'test/due_date_test.dart'))
  wait_for_no_diagnostic('lib/due_date.dart', 'test-missing')
end)

t.run_step('a tracefile from the CLI reports an uncovered line and branch', function()
  local invoice_assertion = "expect(paymentFee(10000, 'invoice', member: false), 200);"
  t.open_file(t.TEST)
  t.replace_text(invoice_assertion, '// invoice')
  t.write_buffer()
  t.assert_batch_exit_code('test', 1)
  wait_for_error(t.GATE, 'line-uncovered', 21)
  wait_for_error(t.GATE, 'branch-uncovered')
  t.replace_text('// invoice', invoice_assertion)
  t.write_buffer()
  t.assert_batch_exit_code('test', 0)
  wait_for_no_diagnostic(t.GATE, 'line-uncovered')
end)

t.run_step('a mutation report from the CLI shows a survivor at its exact span', function()
  t.replace_text("'A parcel must weigh something.'", 'anything')
  t.write_buffer()
  t.assert_batch_exit_code('mutation', 1)
  t.wait_for_survivors({ "'A parcel must weigh something.'" })
end)

t.run_step('diagnostics persist after a buffer reload', function()
  t.open_file(t.GATE)
  vim.cmd('silent edit')
  t.wait_for_survivors({ "'A parcel must weigh something.'" })
end)

t.run_step('the stock allow quick-fix fails the gate until `reason` is set', function()
  t.select_allow_action()
  t.wait_until('the cursor to be on the empty reason', function()
    return vim.api.nvim_get_current_line():find('"reason": ""', 1, true)
  end)
  t.write_buffer()
  t.assert_batch_exit_code('mutation-result', 1)
  t.replace_text('"reason": ""', '"reason": "The wording is no promise"')
  t.write_buffer()
  t.wait_for_survivors({})
  t.assert_batch_exit_code('mutation-result', 0)
end)

t.run_step('the server exits on shutdown', t.stop_servers)
