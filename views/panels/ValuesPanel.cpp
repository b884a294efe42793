#include "views/panels/ValuesPanel.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QListView>
#include <QPushButton>
#include <QSpinBox>
#include <QTableView>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/support/Error.h"
#include "core/tensor/TensorValues.h"
#include "views/QtPaths.h"
#include "views/Threads.h"
#include "views/panels/Page.h"

namespace passlens::views {
namespace {

constexpr std::size_t kLongestName = 300;

QString summaryOf(const ElementReader& elements, const TensorStatistics& statistics) {
  const Tensor& tensor = elements.tensor();
  if (!isNumeric(tensor.type) || tensor.count() <= 0) return {};
  Page page(currentTheme());
  const auto share = [&](std::int64_t count) {
    return fmt::format("{} ({:.3g}%)", count, 100.0 * count / tensor.count());
  };
  page.field("Range", fmt::format("{:.5g} to {:.5g}", statistics.min, statistics.max));
  page.field("Mean", fmt::format("{:.5g}", statistics.mean));
  page.field("Std. dev.", fmt::format("{:.5g}", statistics.deviation));
  page.field("Zeros", share(statistics.zeros));
  if (tensor.isQuantized()) page.field("Saturated", share(statistics.saturated));
  for (const auto& [name, count] : {std::pair("NaN", statistics.nans), std::pair("Infinite", statistics.infinities)}) {
    if (count) page.markupField(page.faint(name), Page::coloured(share(count), currentTheme().error));
  }
  return std::move(page).html();
}

/// Height and width for a feature map; otherwise the last two axes that are longer than 1.
std::vector<std::int64_t> firstSlice(const Shape& shape) {
  const bool hasChannelsFirst = shape.size() == 4 && shape[1] != shape[2] && shape[2] == shape[3];
  if (shape.size() == 4 && shape[1] > 1 && shape[2] > 1 && !hasChannelsFirst)
    return {0, SliceModel::kFree, SliceModel::kFree, 0};
  std::vector<std::int64_t> slice(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0 && std::ranges::count(slice, SliceModel::kFree) < 2;) {
    if (shape[axis] > 1) slice[axis] = SliceModel::kFree;
  }
  return slice;
}

}  // namespace

ValuesPanel::ValuesPanel()
    : message_(plainLabel({}, "faint")),
      name_(new ElidedLabel),
      summary_(new QLabel),
      histogram_(new QLabel),
      picture_(new QLabel),
      dequantise_(new QCheckBox("Dequantised")),
      showChannels_(new QCheckBox("All channels")),
      table_(new QTableView),
      sheet_(new QListView),
      axisRow_(row({plainLabel("Slice", "faint")})),
      content_(new QWidget) {
  setObjectName("tensor");
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  axisRow_->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
  summary_->setObjectName("statistics");
  summary_->setTextFormat(Qt::RichText);
  summary_->setFont(textFont(12));
  for (QLabel* label : {summary_, histogram_, picture_}) {
    label->setAlignment(Qt::AlignTop);
    label->setContentsMargins(8, 10, 8, 0);
    label->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Ignored);
  }
  dequantise_->setChecked(true);
  connect(dequantise_, &QCheckBox::toggled, this, [this] { invalidate(); });
  auto* saveButton = new QPushButton("Save as .npy…");
  saveButton->setObjectName("save-values");
  connect(saveButton, &QPushButton::clicked, this, &ValuesPanel::save);

  table_->setObjectName("values");
  table_->setModel(&model_);
  table_->setFont(textFont(12));
  table_->setTabKeyNavigation(false);
  table_->verticalHeader()->setDefaultSectionSize(22);
  table_->horizontalHeader()->setDefaultSectionSize(84);
  makeSheet();
  QWidget* body = row({summary_, histogram_, picture_, table_, sheet_});
  body->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Expanding);
  QWidget* bar = row({name_, axisRow_, showChannels_, dequantise_, saveButton}, "step");
  bar->setMinimumWidth(1);  // A tensor of high rank must not widen the window.
  stack(content_, {bar, body});
  stack(this, {message_, content_});
  connect(&job_, &Job::failed, this, &ValuesPanel::showMessage);
  connect(&saveJob_, &Job::failed, this, &ValuesPanel::problemFound);
}

void ValuesPanel::makeSheet() {
  showChannels_->setObjectName("all-channels");
  showChannels_->setToolTip("A picture of each channel, in place of the numbers");
  connect(showChannels_, &QCheckBox::toggled, this, [this] { showSlice(nullptr); });
  sheet_->setObjectName("channels");
  sheet_->setModel(&channels_);
  sheet_->setViewMode(QListView::IconMode);
  sheet_->setMovement(QListView::Static);
  sheet_->setResizeMode(QListView::Adjust);
  sheet_->setUniformItemSizes(true);
  sheet_->setSpacing(2);
  sheet_->setFont(textFont(10));
  connect(sheet_->selectionModel(), &QItemSelectionModel::currentChanged, this, [this](const QModelIndex& channel) {
    if (channel.isValid()) axes_[channels_.axis()]->setValue(channel.row());
  });
}

void ValuesPanel::resizeEvent(QResizeEvent* /*event*/) {
  constexpr int kRoomyWidth = 900;
  summary_->setFixedWidth(width() >= kRoomyWidth ? 236 : 190);
}

void ValuesPanel::show(engine::SharedSnapshot snapshot, const Location& selection,
                       std::shared_ptr<const engine::RunRecord> run) {
  if (snapshot != snapshot_ || run != run_)
    discard(std::exchange(values_, std::make_shared<engine::StageValues>(snapshot, run)));
  snapshot_ = std::move(snapshot);
  selection_ = selection;
  run_ = std::move(run);
  job_.cancel();
  invalidate();
}

void ValuesPanel::stopReading() {
  if (!isReading()) return;
  job_.cancel();
  showMessage("Cancelled.");
}

void ValuesPanel::showMessage(const QString& message) {
  message_->setText(message);
  message_->show();
  content_->hide();
}

void ValuesPanel::refresh() {
  if (!snapshot_ || !snapshot_->moduleWith(selection_)) {
    return showMessage("Select a weight, an edge or an operator to see its values.");
  }
  job_.start([this, values = values_, where = selection_,
              dequantise = dequantise_->isChecked()](const std::stop_token& stop) {
    const engine::StageValues::Found found = values->find(where, stop);
    const ElementReader elements(found.tensor, dequantise);
    const std::string name = compactSpec(found.tensor) + "   " + shortened(found.name, kLongestName);
    return [this, name, elements, statistics = statisticsOf(elements, stop)] { adopt(qt(name), elements, statistics); };
  });
}

void ValuesPanel::adopt(const QString& name, const ElementReader& elements, const TensorStatistics& statistics) {
  const bool keepsSlice = elements.tensor().shape == elements_.tensor().shape;
  elements_ = elements;
  name_->setText(name);
  summary_->setText(summaryOf(elements, statistics));
  histogram_->setPixmap(chartsOf(statistics, devicePixelRatio()));
  dequantise_->setVisible(elements.tensor().isQuantized());
  if (!keepsSlice) makeAxisFields();
  showSlice(nullptr);
  message_->hide();
  content_->show();
}

void ValuesPanel::makeAxisFields() {
  qDeleteAll(std::exchange(axes_, {}));
  const Shape& shape = elements_.tensor().shape;
  for (std::size_t axis = 0; const std::int64_t index : firstSlice(shape)) {
    auto* box = axes_.emplace_back(new QSpinBox);
    box->setRange(SliceModel::kFree, static_cast<int>(std::clamp<std::int64_t>(shape[axis] - 1, 0, INT_MAX)));
    box->setSpecialValueText("all");
    box->setValue(static_cast<int>(index));
    box->setToolTip(QString("The index on axis %1. Below 0 comes all of it.").arg(axis++));
    connect(box, &QSpinBox::valueChanged, this, [this, box] { showSlice(box); });
    axisRow_->layout()->addWidget(box);
  }
}

void ValuesPanel::showSlice(const QSpinBox* changed) {
  std::vector<std::int64_t> slice;
  slice.reserve(axes_.size());
  for (const QSpinBox* box : axes_) slice.push_back(box->value());
  if (std::ranges::count(slice, SliceModel::kFree) > 2) {
    const auto isOtherFree = [&](const QSpinBox* box) { return box != changed && box->value() == SliceModel::kFree; };
    return (*std::ranges::find_if(axes_, isOtherFree))->setValue(0);  // Which comes back here.
  }
  model_.setSlice(elements_, slice);
  const bool isOtherChannel =
      changed && channels_.rowCount() > 0 && changed == axes_[channels_.axis()] && changed->value() >= 0;
  if (!isOtherChannel) channels_.setSlice(elements_, slice);
  showChannels_->setVisible(channels_.rowCount() > 0);
  sheet_->setVisible(channels_.rowCount() > 0 && showChannels_->isChecked());
  table_->setVisible(sheet_->isHidden());
  picture_->setVisible(!model_.isWrapped() && model_.rowCount() > 0 && isNumeric(elements_.tensor().type));
  if (!picture_->isHidden()) picture_->setPixmap(QPixmap::fromImage(pictureOf(model_, elements_, kTensorPictureSide)));
}

void ValuesPanel::save() {
  const Tensor tensor = elements_.tensor();  // A job may replace it while the dialog is open.
  const QString file = QFileDialog::getSaveFileName(this, "Save the stored values", "tensor.npy", "NumPy (*.npy)");
  if (file.isEmpty()) return;
  saveJob_.start([tensor, path = toPath(file)](const std::stop_token&) {
    writeFile(path, writeNpy(tensor));
    return [] {};
  });
}

}  // namespace passlens::views
