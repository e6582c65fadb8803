// Follows a job, and shows its page anew once it has ended. Without this script the page reloads.
async function follow(progress) {
  try {
    const state = await (await fetch(progress.dataset.address)).json();
    progress.textContent = state.text;
    if (state.ended) {
      const field = document.querySelector("textarea"); // a stopped job's page has its form
      if (field && field.value !== field.defaultValue) progress.parentElement.hidden = true;
      else location.reload();
      return;
    }
  } catch {
    progress.textContent = "`misroute review` has ended. Copy what you typed, and start it again.";
  }
  setTimeout(follow, 300, progress);
}

const progress = document.querySelector("#progress");
if (progress) follow(progress);

addEventListener("keydown", (event) => {
  const isSending = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSending && event.target.matches("textarea")) event.target.form.requestSubmit();
});
