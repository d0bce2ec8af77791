import js from "@eslint/js";
import typescript from "typescript-eslint";

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

export default typescript.config(
  { ignores: ["generated"] },
  js.configs.recommended,
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-module-boundary-types": "error" },
  },
  {
    files: ["**/*.js"],
    languageOptions: {
      globals: readonly(
        "console",
        "document",
        "window",
        "navigator",
        "performance",
        "TextEncoder",
        "URL",
      ),
    },
  },
  {
    rules: {
      eqeqeq: "error",
      // Text from a report must never become markup.
      "no-restricted-syntax": [
        "error",
        "JSXAttribute[name.name='dangerouslySetInnerHTML']",
        "MemberExpression[property.name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]",
        // The dashboard may be served under a path, which link() adds.
        "JSXAttribute[name.name='href'] > Literal",
        "JSXAttribute[name.name='href'] > JSXExpressionContainer > TemplateLiteral",
      ],
    },
  },
);
