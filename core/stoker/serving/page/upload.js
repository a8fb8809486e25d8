// Predicting a file.

const SHOWN_ROWS = 100;
let uploads = 0;

function prepareUpload(model) {
  const { wavelengths: bands, signal, numbered } = model.spectrum ?? {};
  const range = bands && `${numbered ? "of bands" : "from"} ${brief(bands[0])} to ${brief(bands.at(-1))}${numbered ? "" : " nm"}`;
  byId("upload-help").textContent = bands
    ? `This model reads ${signal} spectra ${range}. Give it a CSV file or workbook with a column for each band, or an instrument’s export.`
    : "A CSV file or workbook with a row for each run, and the columns that the model was trained on.";
  byId("file").value = "";
  byId("file").onchange = byId("sheet").onchange = () => predictFile(model);
  byId("upload").hidden = false;
  clearUpload();
}

function clearUpload() {
  banner(byId("upload-status"), "", "");
  byId("remarks").replaceChildren();
  byId("uploaded").replaceChildren();
  byId("download").hidden = true;
  return ++uploads;
}

async function predictFile(model) {
  const [turn, file, status] = [clearUpload(), byId("file").files[0], byId("upload-status")];
  if (!file) return;
  const query = { filename: file.name, ...(byId("sheet").value && { sheet: byId("sheet").value }) };
  const send = (more) => ask(`${pathOf(model)}/file?${new URLSearchParams({ ...query, ...more })}`, { method: "POST", body: file });
  const fail = (error) => turn === uploads && banner(status, "bad", error.message);
  if (file.size > model.limits.body_bytes) {
    const limit = `${Math.round(model.limits.body_bytes / 2 ** 20)} MB`;
    return fail(new Error(`${file.name} is larger than the server’s limit of ${limit}. Use stoker predict for it.`));
  }
  banner(status, "care", `Predicting ${file.name}…`);
  try {
    const answer = await (await send()).json();
    if (turn !== uploads) return;
    showFile(model, file.name, answer);
    byId("download").hidden = false;
    byId("download").onclick = () => send({ format: "csv" }).then((reply) => download(reply, file.name)).catch(fail);
  } catch (error) {
    fail(error);
  }
}

function showFile(model, name, answer) {
  const rows = answer.predictions;
  const blank = rows.filter((row) => row[model.targets[0].name] == null).length;
  const outside = rows.filter((row) => !row.in_domain).length - blank;
  const said = [
    `${name}: ${rows.length - blank} of ${rows.length} rows predicted by version ${answer.version}.`,
    outside ? `Outside the model’s domain: ${outside}.` : "",
    rows.length > SHOWN_ROWS ? `The first ${SHOWN_ROWS} are shown; the download has all.` : "",
  ];
  banner(byId("upload-status"), outside || blank ? "care" : "", said.filter(Boolean).join(" "));
  byId("remarks").replaceChildren(...answer.remarks.map((text) => element("li", {}, text)));

  const labelled = rows.some((row) => row.label);
  const cell = (...content) => element("td", {}, ...content);
  const lines = rows.slice(0, SHOWN_ROWS).map((row) => {
    const outcomes = model.targets.map((target) => outcome(row, target.name));
    const cells = outcomes.map((got) => (got ? cell(got.value, element("small", {}, got.interval)) : cell("–")));
    const names = [cell(String(row.row)), ...(labelled ? [cell(row.label ?? "")] : [])];
    return element("tr", { className: row.in_domain ? "" : "outside" }, ...names, ...cells, cell(row.note));
  });
  const headings = ["Row", ...(labelled ? ["Name"] : []), ...model.targets.map(label), "Note"];
  byId("uploaded").replaceChildren(table(headings, lines));
}

async function download(reply, name) {
  const href = URL.createObjectURL(await reply.blob());
  element("a", { href, download: `${name.replace(/\.[^.]*$/, "")}-predictions.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
