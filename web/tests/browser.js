// The browser for the tests. DASHBOARD is the server's URL, which may have a path. FIREFOX names a
// Firefox to use. Without it the browser is Chromium, which CHROMIUM may name.
import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { statSync } from "node:fs";
import { cwd, env } from "node:process";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import playwright from "playwright-core";

const PATIENCE_MS = 60_000;

export function launch() {
  // Playwright drives a Firefox that is not its own build through WebDriver BiDi.
  if (env.FIREFOX)
    return playwright.firefox.launch({
      channel: "moz-firefox",
      executablePath: env.FIREFOX,
      firefoxUserPrefs: { "browser.download.folderList": 2, "browser.download.dir": cwd() },
    });
  return playwright.chromium.launch({
    executablePath: env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      // The hash of the key of the one certificate to trust.
      ...(env.TLS_KEY_HASH ? [`--ignore-certificate-errors-spki-list=${env.TLS_KEY_HASH}`] : []),
    ],
  });
}

/** Its goto() takes a path below the dashboard's. */
export async function openPage(context) {
  const page = await context.newPage();
  const goto = page.goto.bind(page);
  page.goto = (path, options) => goto(env.DASHBOARD + path, options);
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

/** Runs each scenario on a page of its own. No page may fail, open a dialog or call another host. */
export function scenarios(title, byName, options = {}) {
  test(title, async (parent) => {
    const browser = await launch();
    for (const [name, scenario] of Object.entries(byName)) {
      await parent.test(name, async () => {
        const permissions = env.FIREFOX ? undefined : ["clipboard-read", "clipboard-write"];
        const page = await openPage(await browser.newContext({ permissions, ...options }));
        const faults = [];
        page.on("pageerror", (error) => faults.push(error.message));
        page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
        page.on("request", (request) => {
          if (!request.url().startsWith(env.DASHBOARD) && !request.url().startsWith("blob:"))
            faults.push(request.url());
        });
        page.on("console", (message) => {
          if (/Content Security|Trusted/.test(message.text())) faults.push(message.text());
        });
        try {
          await scenario(page);
          assert.deepEqual(faults, []);
        } finally {
          await page.context().close();
        }
      });
    }
    await browser.close();
  });
}

export function see(scope, text) {
  return scope.getByText(text).first().waitFor();
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

export function follow(scope, name) {
  return scope.getByRole("link", { name, exact: true }).click();
}

/** Presses the button, and waits for the file that it saves under that name. */
export async function download(page, label, name) {
  // Firefox saves it by itself, and does not tell Playwright.
  const saved =
    !env.FIREFOX &&
    page.waitForEvent("download").then((file) => file.saveAs(file.suggestedFilename()));
  await Promise.all([saved, button(page, label).click()]);
  const end = Date.now() + PATIENCE_MS;
  while (!statSync(name, { throwIfNoEntry: false })?.size && Date.now() < end) await setTimeout(50);
  return name;
}

/** As when the reader comes back to the tab. */
export function refresh(page) {
  return page.evaluate(() => document.dispatchEvent(new window.Event("visibilitychange")));
}

/** Runs the program that CRASHCTL names. */
export function crashctl(...words) {
  return execFileSync(env.CRASHCTL, words, { encoding: "utf8" });
}

/** Waits until exactly that many elements match. */
export async function counted(locator, count) {
  await locator
    .nth(count - 1)
    .and(locator.last())
    .waitFor();
}
