// <select data-shows="GROUP"> shows the one element with data-group="GROUP" at the chosen position.
for (const select of document.querySelectorAll("select[data-shows]")) {
  const show = () =>
    document.querySelectorAll(`[data-group="${select.dataset.shows}"]`).forEach((element, position) => {
      element.hidden = position !== select.selectedIndex;
    });
  select.addEventListener("change", show);
  show();
}
