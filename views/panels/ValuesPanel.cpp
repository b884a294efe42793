#include "views/panels/ValuesPanel.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QPainter>
#include <QPushButton>
#include <QSpinBox>
#include <QTableView>
#include <cmath>

#include "core/formats/Files.h"
#include "core/formats/Npy.h"
#include "core/ir/Data.h"
#include "core/ir/Naming.h"
#include "core/ir/Queries.h"
#include "core/ir/TensorValues.h"
#include "core/support/Error.h"
#include "views/Paths.h"
#include "views/graph/Card.h"
#include "views/panels/Page.h"

namespace passlens::views {
namespace {

constexpr QSize kHistogramSize{192, 76};
constexpr int kPictureSide = 140;

/// The object whose values stand for an entity's.
ObjectId objectFor(const Module& module, EntityRef entity) {
  BagId bag = entity.as<Bag>();
  if (const Input* input = module.find(entity.as<Input>())) bag = input->bag;
  if (const Output* output = module.find(entity.as<Output>())) bag = output->bag;
  std::vector<ObjectId> objects{entity.as<Object>()};
  if (const InstrId instr = parent(module, entity)) {
    objects = objectsWritten(module, instr);
    if (const Shuffle* shuffle = safe_cast<Shuffle>(&module[instr])) bag = shuffle->into;
  }
  if (module.find(bag)) objects = dependent_objects(module, bag);
  const auto whole = std::ranges::find_if(objects, [&](ObjectId id) { return bag && coversBag(module, module[id]); });
  return whole != objects.end() ? *whole : objects.empty() ? ObjectId{} : objects[0];
}

/// Throws an Error that tells the user why there are none.
Tensor valuesOf(const Snapshot& snapshot, const Module& module, EntityRef entity, const RunReport* run,
                const std::stop_token& stop) {
  const ObjectId object = objectFor(module, entity);
  if (object && module.find(module[object].bag) && module[module[object].bag].isConstant()) {
    const std::optional<Tensor> constant = constantValue(module, module[object]);
    require(constant.has_value(), "The data of this constant is malformed, or in an encoding that is not decoded.");
    return *constant;
  }
  require(run != nullptr, "Run the model (Ctrl+R) to see the values that it computes.");
  require(snapshot.model.contains({module.id(), entity}), "This step removed it.");
  passes::RunOptions options = run->request.options;
  const bool isEntry = module.id() == options.entry;
  const auto placeIn = [&](const auto& list) { return std::find(list.begin(), list.end(), entity) - list.begin(); };
  if (isEntry && entity.kind == EntityKind::Input) return run->inputs.at(placeIn(module.inputs()));

  if (!options.keepState) options.repeat = 1;
  if (object) options.watch = {{module.id(), object}};
  const passes::RunResult result = passes::runStage(snapshot.model, run->inputs, options, stop);
  if (isEntry && entity.kind == EntityKind::Output && result.outputs.at(placeIn(module.outputs()))) {
    return *result.outputs[placeIn(module.outputs())];
  }
  require(!result.watched.empty(), "The run computes no value for this.");
  return result.watched.begin()->second;
}

QString summaryOf(const ElementReader& elements, const TensorStatistics& statistics) {
  const Tensor& tensor = elements.tensor();
  if (!isNumeric(tensor.type) || tensor.count() <= 0) return {};
  Page page(currentTheme());
  const auto share = [&](std::int64_t count) {
    return fmt::format("{} ({:.3g}%)", count, 100.0 * count / tensor.count());
  };
  page.field("Range", fmt::format("{:.5g} to {:.5g}", statistics.min, statistics.max));
  page.field("Mean", fmt::format("{:.5g}", statistics.mean));
  page.field("Deviation", fmt::format("{:.5g}", statistics.deviation));
  page.field("Zeros", share(statistics.zeros));
  if (tensor.isQuantized()) page.field("Saturated", share(statistics.saturated));
  for (const auto& [name, count] : {std::pair("NaN", statistics.nans), std::pair("Infinite", statistics.infinities)}) {
    if (count) page.markupField(page.faint(name), Page::coloured(share(count), currentTheme().error));
  }
  return std::move(page).html();
}

void paintChannelRanges(QPainter& painter, const TensorStatistics& statistics, const QRectF& area) {
  const double width = area.width() / statistics.channelRanges.size();
  const auto height = [&](double value) {
    return area.bottom() - area.height() * (value - statistics.min) / (statistics.max - statistics.min);
  };
  for (int channel = 0; const auto& [least, greatest] : statistics.channelRanges) {
    const QRectF bar(area.left() + width * channel++, height(greatest), width - 1,
                     height(least) - height(greatest) + 1);
    if (least <= greatest) painter.fillRect(bar, currentTheme().edge);
  }
}

/// A histogram and, below it, the range of each channel.
QPixmap chartsOf(const TensorStatistics& statistics, double pixelRatio) {
  constexpr int kAxisHeight = 16;
  const Theme& theme = currentTheme();
  QPixmap pixmap(QSize(kHistogramSize.width(), kPictureSide) * pixelRatio);
  pixmap.setDevicePixelRatio(pixelRatio);
  pixmap.fill(Qt::transparent);
  const double tallest = std::ranges::max(statistics.histogram);
  if (tallest == 0) return pixmap;
  QPainter painter(&pixmap);
  const int base = kHistogramSize.height() - kAxisHeight;
  const int width = kHistogramSize.width() / TensorStatistics::kBins;
  for (int bin = 0; const std::int64_t count : statistics.histogram) {
    const int height = static_cast<int>(std::ceil(base * count / tallest));
    painter.fillRect(bin++ * width, base - height, width - 1, height, theme.accent);
  }
  painter.fillRect(0, base, kHistogramSize.width(), 1, theme.border);
  painter.setPen(theme.faintText);
  painter.setFont(textFont(10));
  painter.drawText(QRect({}, kHistogramSize), Qt::AlignBottom | Qt::AlignLeft, QString::number(statistics.min, 'g', 3));
  painter.drawText(QRect({}, kHistogramSize), Qt::AlignBottom | Qt::AlignRight,
                   QString::number(statistics.max, 'g', 3));
  if (statistics.channelRanges.size() > 1 && statistics.max > statistics.min) {
    const QRect below(0, kHistogramSize.height() + 6, kHistogramSize.width(),
                      kPictureSide - kHistogramSize.height() - 6);
    paintChannelRanges(painter, statistics, below.adjusted(0, 0, 0, -kAxisHeight));
    painter.drawText(below, Qt::AlignBottom | Qt::AlignHCenter, "range by channel");
  }
  painter.end();
  return pixmap;
}

/// The slice in shades of grey, from its own least value to its greatest.
QImage pictureOf(const SliceModel& slice, const ElementReader& elements, int side) {
  const QSize size =
      QSize(slice.columnCount(), slice.rowCount()).scaled(side, side, Qt::KeepAspectRatio).expandedTo({8, 8});
  std::vector<double> values;
  for (std::int64_t y = 0; y < size.height(); ++y) {
    for (std::int64_t x = 0; x < size.width(); ++x) {
      const double value =
          elements[slice.elementAt(y * slice.rowCount() / size.height(), x * slice.columnCount() / size.width())];
      values.push_back(std::isfinite(value) ? value / 2 : 0);  // Halved, so that no difference overflows.
    }
  }
  const auto [least, greatest] = std::ranges::minmax(values);
  QImage image(size, QImage::Format_Grayscale8);
  for (int index = 0; index < values.size(); ++index) {
    const double shade = greatest > least ? (values[index] - least) / (greatest - least) : 0.5;
    image.scanLine(index / size.width())[index % size.width()] = static_cast<uchar>(255 * shade);
  }
  return image;
}

/// Height and width for a feature map; otherwise the last two axes that are longer than 1.
std::vector<std::int64_t> firstSlice(const Shape& shape) {
  if (shape.size() == 4 && shape[1] > 1 && shape[2] > 1) return {0, SliceModel::kFree, SliceModel::kFree, 0};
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
      axisRow_(row({plainLabel("Slice", "faint")})),
      content_(new QWidget) {
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);
  axisRow_->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
  summary_->setObjectName("statistics");
  summary_->setTextFormat(Qt::RichText);
  summary_->setFont(textFont(12));
  summary_->setFixedWidth(236);
  for (QLabel* label : {summary_, histogram_, picture_}) {
    label->setAlignment(Qt::AlignTop);
    label->setContentsMargins(8, 10, 8, 0);
    label->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Ignored);
  }
  dequantise_->setChecked(true);
  connect(dequantise_, &QCheckBox::toggled, this, [this] { invalidate(); });
  auto* saveButton = new QPushButton("Save as .npy…");
  connect(saveButton, &QPushButton::clicked, this, &ValuesPanel::save);

  auto* table = new QTableView;
  table->setObjectName("values");
  table->setModel(&model_);
  table->setFont(textFont(12));
  table->setTabKeyNavigation(false);
  table->verticalHeader()->setDefaultSectionSize(22);
  table->horizontalHeader()->setDefaultSectionSize(84);
  QWidget* body = row({summary_, histogram_, picture_, table});
  body->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Expanding);
  stack(content_, {row({name_, axisRow_, dequantise_, saveButton}, "step"), body});
  stack(this, {message_, content_});
  connect(&job_, &Job::failed, this, &ValuesPanel::showMessage);
  connect(&saveJob_, &Job::failed, this, &ValuesPanel::problemFound);
}

void ValuesPanel::show(SharedSnapshot snapshot, const Location& selection, std::shared_ptr<const RunReport> run) {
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
  job_.start([this, snapshot = snapshot_, where = selection_, run = run_,
              dequantise = dequantise_->isChecked()](const std::stop_token& stop) {
    const Module& module = *snapshot->moduleWith(where);
    const ElementReader elements(valuesOf(*snapshot, module, where.entity, run.get(), stop), dequantise);
    const ObjectId object = objectFor(module, where.entity);
    const std::string name =
        compactSpec(elements.tensor()) + "   " + displayName(module, object ? object : where.entity);
    return [this, name, elements, statistics = statisticsOf(elements)] { adopt(qt(name), elements, statistics); };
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
  picture_->setVisible(!model_.isWrapped() && model_.rowCount() > 0 && isNumeric(elements_.tensor().type));
  if (!picture_->isHidden()) picture_->setPixmap(QPixmap::fromImage(pictureOf(model_, elements_, kPictureSide)));
}

void ValuesPanel::save() {
  const QString file = QFileDialog::getSaveFileName(this, "Save the stored values", "tensor.npy", "NumPy (*.npy)");
  if (file.isEmpty()) return;
  saveJob_.start([tensor = elements_.tensor(), path = toPath(file)](const std::stop_token&) {
    writeFile(path, writeNpy(tensor));
    return [] {};
  });
}

}  // namespace passlens::views
