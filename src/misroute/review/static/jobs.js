// Follows a job, and shows its page anew once it has ended. Without this script the page reloads.
async function follow(progress) {
  try {
    const state = await (await fetch(progress.dataset.address)).json();
    if (state.ended) return location.reload();
    progress.textContent = state.text;
  } catch {
    progress.textContent = "`misroute review` has ended. Copy what you typed, and start it again.";
  }
  setTimeout(follow, 300, progress);
}

const progress = document.querySelector("#progress");
if (progress) follow(progress);

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});
