#include "views/panels/WelcomePage.h"

#include <QAction>
#include <QBoxLayout>
#include <QDir>
#include <QLabel>
#include <QPushButton>

#include "views/QtPaths.h"
#include "views/Theme.h"
#include "views/Widgets.h"

namespace passlens::views {
namespace {

struct Sample {
  const char* file;
  const char* title;
  const char* subtitle;
};

constexpr std::array<Sample, 4> kSamples{{
    {"shapes_unoptimised.tflite", "Shapes, unoptimised", "Many passes fire on it. Start here."},
    {"shapes_float.tflite", "Shapes, float32", "A small trained picture classifier"},
    {"shapes_int8.tflite", "Shapes, int8", "The same network, quantised"},
    {"shapes_int8.circle", "Shapes, int8, as .circle", "The same again, in ONE's format"},
}};
constexpr int kTileWidth = 320;

QBoxLayout* columnWith(const QString& heading) {
  auto* column = new QVBoxLayout;
  column->setSpacing(8);
  column->addWidget(plainLabel(heading, "heading"));
  column->addStrut(kTileWidth);
  column->addStretch();
  return column;
}

}  // namespace

WelcomePage::WelcomePage(QAction* open) : recent_(columnWith("Recent")) {
  auto* logo = new QLabel;
  logo->setPixmap(icon("passlens").pixmap(56));
  logo->setContentsMargins(0, 0, 10, 0);
  auto* button = new QPushButton("Open a model…");
  button->setProperty("role", "primary");
  connect(button, &QPushButton::clicked, open, &QAction::trigger);

  QBoxLayout* samples = columnWith("Samples");
  for (const Sample& sample : kSamples) {
    samples->insertWidget(samples->count() - 1,
                          tile(companionPath("samples") + '/' + sample.file, sample.title, sample.subtitle));
  }
  auto* lists = new QHBoxLayout;
  lists->setSpacing(24);
  lists->addLayout(samples);
  lists->addLayout(recent_);

  auto* column = new QVBoxLayout;
  column->setSpacing(14);
  column->addStretch(2);
  column->addWidget(row({logo, plainLabel("PassLens", "title"), nullptr}));
  column->addWidget(plainLabel("See a model, step through its passes, and run any stage of it."));
  column->addWidget(row({button, plainLabel("  or drop a .tflite, .circle or .coco file here", "faint"), nullptr}));
  column->addLayout(lists);
  column->addStretch(3);
  auto* centred = new QHBoxLayout(this);
  centred->addStretch();
  centred->addLayout(column);
  centred->addStretch();
}

QWidget* WelcomePage::tile(const QString& file, const QString& title, const QString& subtitle) {
  auto* button = new QPushButton;
  button->setObjectName(QFileInfo(file).fileName());
  button->setAccessibleName(title);
  button->setFixedSize(kTileWidth, 56);
  button->setCursor(Qt::PointingHandCursor);
  const auto fitted = [&](const QString& text) {
    return fontMetrics().elidedText(text, Qt::ElideMiddle, kTileWidth - 28);
  };
  stack(button, {plainLabel(fitted(title)), plainLabel(fitted(subtitle), "faint")})->setContentsMargins(14, 8, 14, 8);
  connect(button, &QPushButton::clicked, this, [this, file] { Q_EMIT fileChosen(file); });
  return button;
}

void WelcomePage::setRecentFiles(const QStringList& files) {
  while (QWidget* old = recent_->itemAt(2)->widget()) {
    recent_->removeWidget(old);
    old->deleteLater();
  }
  if (files.isEmpty()) recent_->insertWidget(2, plainLabel("The models that you open will be listed here.", "faint"));
  for (const QString& file : files.mid(0, kSamples.size())) {
    const QFileInfo info(file);
    recent_->insertWidget(recent_->count() - 1, tile(file, info.fileName(), QDir::toNativeSeparators(info.path())));
  }
}

QString sampleInputFor(const QString& modelFile) {
  const QFileInfo model(modelFile);
  const QString picture = model.absoluteDir().filePath("shapes_input.png");
  const bool isSample =
      std::ranges::any_of(kSamples, [&](const Sample& each) { return model.fileName() == each.file; });
  return isSample && QFile::exists(picture) ? picture : QString();
}

}  // namespace passlens::views
