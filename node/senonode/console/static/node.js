// Sending a form to the node without leaving the page.

/** Resolves to { answer }, or to { problem, status } with a sentence for the reader. */
export async function post(place, body) {
  try {
    const headers = { Accept: "application/json" };
    const answer = await fetch(place, { method: "POST", body, headers });
    if (answer.ok) return { answer: await answer.text() };
    // The session may be what is wrong, which is for session.js to find out.
    document.dispatchEvent(new Event("refused"));
    return { problem: (await answer.json()).detail, status: answer.status };
  } catch {
    return { problem: "The node did not answer." };
  }
}
