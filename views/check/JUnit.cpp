#include "views/check/JUnit.h"

#include <QXmlStreamWriter>
#include <algorithm>

#include "core/support/Parsing.h"
#include "core/support/Text.h"

namespace passlens::views {
namespace {

using engine::check::Finding;
using engine::check::ModelResult;
using engine::check::Outcome;

/// XML cannot hold control characters, not even escaped. Line ends stay.
QString xmlText(std::string_view text) { return QString::fromStdString(join(linesOf(text), "\n", printable)); }

void writeTotals(QXmlStreamWriter& xml, std::span<const ModelResult> models, double seconds) {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  for (const ModelResult& model : models) {
    tests += model.findings.size();
    failures += std::ranges::count(model.findings, Outcome::Failed, &Finding::outcome);
    // A job would show a skipped test as green, so one that is not judged counts as an error.
    for (const Outcome outcome : {Outcome::NotJudged, Outcome::Broken})
      errors += std::ranges::count(model.findings, outcome, &Finding::outcome);
  }
  xml.writeAttribute("tests", QString::number(tests));
  xml.writeAttribute("failures", QString::number(failures));
  xml.writeAttribute("errors", QString::number(errors));
  xml.writeAttribute("time", QString::number(seconds, 'f', 3));
}

void writeCase(QXmlStreamWriter& xml, const QString& model, const Finding& finding) {
  const QString message = xmlText(finding.message);
  xml.writeStartElement("testcase");
  xml.writeAttribute("classname", model);
  xml.writeAttribute("name", xmlText(finding.check));
  if (finding.outcome == Outcome::Passed) {
    xml.writeTextElement("system-out", message);
  } else {
    xml.writeStartElement(finding.outcome == Outcome::Failed ? "failure" : "error");
    xml.writeAttribute("message", message.section('\n', 0, 0));
    xml.writeAttribute("type", xmlText(finding.check));
    xml.writeCharacters(message);
    xml.writeEndElement();
  }
  xml.writeEndElement();
}

}  // namespace

std::string junitXml(const engine::check::GateResult& result) {
  QByteArray bytes;
  QXmlStreamWriter xml(&bytes);
  xml.setAutoFormatting(true);
  xml.setAutoFormattingIndent(2);
  xml.writeStartDocument();
  xml.writeStartElement("testsuites");
  xml.writeAttribute("name", "passlens check");
  writeTotals(xml, result.models, result.seconds);
  for (const ModelResult& model : result.models) {
    const QString name = xmlText(printable(model.model.name));
    xml.writeStartElement("testsuite");
    xml.writeAttribute("name", name);
    writeTotals(xml, {&model, 1}, model.seconds);
    for (const Finding& finding : model.findings) writeCase(xml, name, finding);
    xml.writeEndElement();
  }
  xml.writeEndDocument();
  return bytes.toStdString();
}

}  // namespace passlens::views
