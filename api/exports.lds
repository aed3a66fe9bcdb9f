/* libnnc.so exports its public interface and nothing else. */
NNC_1 {
  global:
    nnc_*;
    extern "C++" {
      nnc::v1::version*;
      nnc::v1::flag_names*;
      nnc::v1::Error::*;
      nnc::v1::TensorView::byte_size*;
      nnc::v1::Model::[!I]*;  /* not Impl */
      nnc::v1::Runner::[!I]*;
      nnc::v1::Batch::[!I]*;
      nnc::v1::GradientSession::*;
      nnc::v1::save_with_weights*;
      typeinfo*nnc::v1::Error;
      vtable*nnc::v1::Error;
    };
  local:
    *;
};
