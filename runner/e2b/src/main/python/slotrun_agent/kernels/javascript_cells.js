// Turns a cell into a script that the inspector can run: no types, and no import or export statements.
'use strict';

const PLACES = ['/usr/share/nodejs/typescript', '/usr/lib/nodejs/typescript'];

/** It takes half a second to load, so only cells that need it do. */
function compiler() {
  const place = PLACES.find((one) => require('fs').existsSync(one));
  if (!place) throw new Error('imports and TypeScript need the code-interpreter-v1 template, or one made from it');
  return require(place);
}

function asDeclarations(ts, { importClause: clause, moduleSpecifier, assertClause, attributes = assertClause }) {
  const given = attributes && `{${attributes.elements.map((one) => one.getText())}}`;
  const loaded = `await __import(${moduleSpecifier.getText()}${given ? `, {assert: ${given}, with: ${given}}` : ''})`;
  if (!clause) return `void (${loaded});`;
  if (clause.isTypeOnly) return '';
  const { name, namedBindings: bindings } = clause;
  const whole = bindings && ts.isNamespaceImport(bindings);
  const named = (whole ? [] : (bindings?.elements ?? [])).filter((one) => !one.isTypeOnly);
  const parts = named.map((one) => `${(one.propertyName ?? one.name).getText()}: ${one.name.text}`);
  if (name) parts.push(`default: ${name.text}`);
  return (whole ? `const ${bindings.name.text} = ${loaded};` : '') + `const {${parts}} = ${loaded};`;
}

function withoutModuleSyntax(ts, code, kind) {
  const source = ts.createSourceFile('cell', code, ts.ScriptTarget.Latest, true, kind);
  const edits = [];
  const visit = (node) => {
    if (ts.isImportDeclaration(node)) edits.push([node, asDeclarations(ts, node)]);
    else if (ts.isCallExpression(node.parent) && node.kind === ts.SyntaxKind.ImportKeyword) edits.push([node, '__import']);
    else if (node.kind === ts.SyntaxKind.ExportKeyword && node.parent.parent === source) edits.push([node, '']);
    else ts.forEachChild(node, visit);
  };
  ts.forEachChild(source, visit);
  // Each edit keeps its lines, so that a stack trace's numbers stay right.
  return edits.reduceRight(
    (text, [node, edit]) => text.slice(0, node.getStart()) + edit + node.getText().replace(/.+/g, '') + text.slice(node.end),
    code,
  );
}

exports.toScript = (code, typed) => {
  if (!typed && !/\bimport\s*[\w{*'"(]|^\s*export\s/m.test(code)) return code;
  let ts;
  try {
    ts = compiler();
  } catch (missing) {
    // The word may lie in a string.
    if (typed || /^\s*import\b/m.test(code)) throw missing;
    return code;
  }
  const script = withoutModuleSyntax(ts, code, typed ? ts.ScriptKind.TS : ts.ScriptKind.JS);
  if (!typed) return script;
  const compilerOptions = { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ESNext };
  const { outputText, diagnostics } = ts.transpileModule(script, { compilerOptions, reportDiagnostics: true });
  if (diagnostics.length) throw new SyntaxError(ts.flattenDiagnosticMessageText(diagnostics[0].messageText, '\n'));
  return outputText;
};
