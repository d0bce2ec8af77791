// The server is empty, and TOKEN may upload and read. PROGRAMS is the directory of `epitaph`.
import { spawnSync } from "node:child_process";
import { env } from "node:process";
import { scenarios, see } from "./browser.js";

scenarios("the first visit", {
  async "signs in, and sends the first report with the page's command"(page) {
    const signIn = async (token) => {
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
    };
    await page.goto("/");
    await signIn("wrong");
    await see(page, "The server does not know that token.");
    await signIn(env.TOKEN);
    await see(page, "No crashes yet");
    await page.getByRole("link", { name: "Fleet" }).click();
    await see(page, "No handler has been heard from");
    await page.goBack();

    const command = await page.locator(".command pre").first().textContent();
    spawnSync("bash", ["-c", `ulimit -c 0; ${command.replace("…", env.TOKEN)}`], {
      env: { ...env, PATH: `${env.PROGRAMS}:${env.PATH}` },
      stdio: "ignore",
    });
    await page.locator(".group-row").click();
    await page.getByRole("button", { name: "Resolve" }).click();
    await see(page.getByRole("alert"), /admin/);

    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
  },
});
