// Usage: node open-link.js URL TEXT. Prints the page's text, once the browser shows TEXT on it.
import("../../web/tests/browser.js").then(async ({ launch, see }) => {
  const [url, text] = process.argv.slice(2);
  const browser = await launch();
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(url);
  await see(page, text);
  console.log(await page.innerText("body"));
  await browser.close();
});
