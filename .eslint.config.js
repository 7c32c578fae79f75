// SPDX-License-Identifier: GPL-2.0-or-later
// scripts/lint installs these modules, and puts them on NODE_PATH.
'use strict';
const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'script' },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
  { files: ['user/**'], languageOptions: { globals: globals.browser } },
  { ignores: ['user/**'], languageOptions: { globals: globals.node } },
];
