import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect, useState } from "preact/hooks";
import { SIGNED_OUT, hasToken, setToken } from "./api/client";
import { useCall } from "./api/use-call";
import { Notice, Retry } from "./components/states";
import { useLocation } from "./location";
import { FirstReport } from "./pages/first-report";
import { FleetPage } from "./pages/fleet";
import { GroupPage } from "./pages/group";
import { Overview } from "./pages/overview";
import { ReportPage } from "./pages/report";
import { SignIn } from "./pages/sign-in";
import { searchLink } from "./search";
import { toggleTheme } from "./theme";

function View({ section, id }: { section: string; id: string }) {
  const [fault] = useErrorBoundary() as [unknown, unknown];
  if (fault instanceof Error)
    return <Notice title="This view could not be drawn">{fault.message}</Notice>;
  if (section === "fleet") return <FleetPage />;
  if (id) return section === "groups" ? <GroupPage id={id} /> : <ReportPage id={id} />;
  return <Overview of={section === "reports" ? "Reports" : "Groups"} />;
}

function Content({ section, id }: { section: string; id: string }) {
  const status = useCall("GetStatus", {});
  if (status.data?.count === "0" && !id && section !== "fleet")
    return <FirstReport status={status.data} />;
  return (
    <>
      {status.error && status.data && (
        <div class="banner" role="alert">
          {status.error.message} What you see may be out of date. <Retry />
        </div>
      )}
      <View key={`${section}/${id}`} section={section} id={id} />
    </>
  );
}

function signOut(): void {
  setToken(null);
  location.reload();
}

export function App(): JSX.Element {
  useLocation();
  const [signedIn, setSignedIn] = useState(true);
  useLayoutEffect(() => addEventListener(SIGNED_OUT, () => setSignedIn(false)), []);
  const [, section = "", id = ""] = location.pathname.split("/");
  const current = (name: string) => ((section || "groups") === name ? "page" : undefined);
  return (
    <>
      <header class="top">
        <a class="brand" href="/">
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <path d="M4 21V10a8 8 0 0 1 16 0v11h2v2H2v-2z" />
            <path class="lines" d="M8.5 10h7M8.5 13.5h5M8.5 17h7" />
          </svg>
          Epitaph
        </a>
        {signedIn && (
          <nav aria-label="Views">
            <a href={searchLink("/")} aria-current={current("groups")}>
              Groups
            </a>
            <a href={searchLink("/reports")} aria-current={current("reports")}>
              Reports
            </a>
            <a href={searchLink("/fleet")} aria-current={current("fleet")}>
              Fleet
            </a>
          </nav>
        )}
        <span class="grow" />
        {signedIn && hasToken() && (
          <button class="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
        <button
          class="quiet"
          onClick={toggleTheme}
          aria-label="Switch between light and dark"
          title="Light or dark"
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
            <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main>
        {signedIn ? (
          <Content section={section} id={id} />
        ) : (
          <SignIn done={() => setSignedIn(true)} />
        )}
      </main>
    </>
  );
}
