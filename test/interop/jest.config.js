// These tests need programs from outside npm: CONTRIBUTING.md says how to install them.
import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/interop'],
  testPathIgnorePatterns: [],
  testTimeout: 600_000,
  maxConcurrency: 2,
};
