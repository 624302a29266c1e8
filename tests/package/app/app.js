import * as quern from 'quern';
import * as check from './scenarios/check.mjs';
import { scenarios } from './scenarios/index.mjs';

Object.assign(globalThis, { quern, check, scenarios });
